# Copy this file into your project, include it, and extend .culprit:
#
#   include: culprit.yml
#   gpu:
#     extends: .culprit
#     tags: [gpu]
#     script: culprit run --post -- python -m pytest tests/
#
# Posting needs a masked variable CULPRIT_TOKEN with the scope api: the job's own token cannot post.
# On a protected default branch, the token also needs the Maintainer role.
.culprit:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
    CULPRIT_SOURCE: https://github.com/OWNER/culprit.git
    CULPRIT_REF: main
  before_script:
    - |
      if ! command -v culprit >/dev/null; then
        culprit_home=$(mktemp -d)
        git init -q "$culprit_home/source"
        git -C "$culprit_home/source" fetch -q --depth 1 "$CULPRIT_SOURCE" "$CULPRIT_REF"
        git -C "$culprit_home/source" checkout -q FETCH_HEAD
        sh "$culprit_home/source/configs/ci/install.sh" "$culprit_home"
        export PATH="$culprit_home/bin:$PATH"
      fi
  artifacts:
    when: always
    paths: [culprit-out]
    reports:
      junit: culprit-out/junit.xml
