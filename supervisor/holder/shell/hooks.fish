# Read by a session's fish after the user's own files. It marks prompts and commands.

set -g __persist_id $PERSIST_SESSION_ID

function __persist_prompt --on-event fish_prompt
    printf '\e]6973;%s;prompt;%s\a' $__persist_id $status
end

function __persist_started --on-event fish_preexec
    set -g __persist_generation $status_generation
    set -l lines (string sub --length 1500 -- $argv[1] | string replace -a '\\' '\\\\')
    set -l line (string join '\n' -- $lines | string replace -ra '[[:cntrl:]]' ' ')
    printf '\e]6973;%s;start;%s\a' $__persist_id "$line"
end

function __persist_ended --on-event fish_postexec
    set -l code $status
    # `set` and a background job have no status, and leave that of an earlier command.
    set -q status_generation; and test $status_generation = "$__persist_generation"; and set code 0
    printf '\e]6973;%s;end;%s\a' $__persist_id $code
end

if test -r "$PERSIST_SHELL_AFTER"
    # VS Code's script signs commands with this, but keeps its own copy in a scope that ends too soon.
    set -q VSCODE_NONCE; and set -g __vsc_nonce $VSCODE_NONCE
    source $PERSIST_SHELL_AFTER
end
set -e PERSIST_SHELL_AFTER
