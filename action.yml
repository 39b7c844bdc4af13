name: culprit
description: Run GPU tests, and say which test failed, at which line, and whether this change is to blame

inputs:
  run:
    description: The test command. Without it, the suites of culprit.json are run.
    default: ""
  options:
    description: More options for `culprit run`, or with `merge` for `culprit report`.
    default: ""
  post:
    description: Whether to post the comment and the commit status.
    default: "true"
  history:
    description: Whether to fetch trunk's history, and on the default branch to add to it.
    default: "false"
  artifact:
    description: If given, the results are uploaded under this name.
    default: ""
  merge:
    description: A pattern of artifact names. If given, those results are merged and no tests run.
    default: ""
  job-status:
    description: With `merge`, the result of the jobs that ran the tests.
    default: ""
  out:
    description: The results folder.
    default: culprit-out
  program:
    description: The path of a culprit to use. By default it is taken from PATH, downloaded or else built.
    default: ""
  token:
    description: The token for posting and for the history.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Find, download or build culprit
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/configs/ci/action.sh" install
      env:
        ACTION_PROGRAM: ${{ inputs.program }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}

    - if: inputs.merge != ''
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.merge }}
        path: ${{ runner.temp }}/culprit-results
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ github.event.workflow_run.id && inputs.token || '' }}

    # With exec, the signal of a cancelled job reaches culprit, which then still reports.
    - name: Run culprit
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/configs/ci/action.sh" "$ACTION_STEP"
      env:
        ACTION_STEP: ${{ inputs.merge != '' && 'merge' || 'run' }}
        ACTION_RUN: ${{ inputs.run }}
        ACTION_OPTIONS: ${{ inputs.options }}
        ACTION_POST: ${{ inputs.post }}
        ACTION_HISTORY: ${{ inputs.history }}
        ACTION_JOB_STATUS: ${{ inputs.job-status }}
        ACTION_OUT: ${{ inputs.out }}
        ACTION_TRUNK: ${{ github.event.repository.default_branch }}
        ACTION_MATRIX: ${{ toJSON(matrix) }}
        CULPRIT_TOKEN: ${{ inputs.token }}

    - if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        overwrite: true
