name: Workbench gate
description: Shows what a pull request's change to the prompts made worse. It never merges.

inputs:
  files:
    description: Scenario files or patterns, one a line.
    required: true
  allow-unclear:
    description: With "true", a case that stays unclear does not fail the step.
    default: "false"
  junit:
    description: A file to write JUnit XML to.
    default: ""
  token:
    description: Reads the pull request and comments on it. A read-only one leaves no comment.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install Workbench
      shell: bash
      run: |
        # With -I, no file of the pull request's is imported.
        python3 -I -m venv "$RUNNER_TEMP/workbench"
        "$RUNNER_TEMP/workbench/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Run the gate
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        FILES: ${{ inputs.files }}
        ALLOW_UNCLEAR: ${{ inputs.allow-unclear }}
        JUNIT: ${{ inputs.junit }}
      run: |
        arguments=(--pr "${PULL_REQUEST:?The gate runs on pull_request events.}")
        if [[ $ALLOW_UNCLEAR == true ]]; then arguments+=(--allow-unclear); fi
        if [[ -n $JUNIT ]]; then arguments+=(--junit "$JUNIT"); fi
        # This must run on macOS, whose Bash is 3.2.
        files=()
        while IFS= read -r file; do
          if [[ -n $file ]]; then files+=("$file"); fi
        done <<<"$FILES"
        # A model's reply is printed, and must not be taken for a workflow command.
        pause=$(python3 -I -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$pause"
        trap 'echo "::$pause::"' EXIT
        "$RUNNER_TEMP/workbench/bin/workbench" gate "${arguments[@]}" -- "${files[@]}"
