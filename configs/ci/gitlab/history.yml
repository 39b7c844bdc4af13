# A .gitlab-ci.yml that records trunk's results in a git ref and compares merge requests with them.
include: culprit.yml

merge-request:
  extends: .culprit
  tags: [gpu]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - culprit history pull --history culprit.db || true
    - culprit run --history culprit.db --post -- python -m pytest tests/

trunk:
  extends: .culprit
  tags: [gpu]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - culprit history pull --history culprit.db || true
    - status=0
    - culprit run --history culprit.db --record -- python -m pytest tests/ || status=$?
    - culprit history push --history culprit.db
    - exit "$status"
