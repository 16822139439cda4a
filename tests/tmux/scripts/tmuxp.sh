# shellcheck shell=bash disable=SC2154
# tmuxp loads its own example workspaces. Those that need a plugin or a virtualenv, or only sleep, are left out.
examples=$(dirname "$(command -v tmuxp)")/../tmuxp-1.76.0/examples
mkdir test scripts && ln -s /bin/true scripts/test3.sh
t new -d -s keeper cat
for file in "$examples"/*.yaml; do
    [[ $file != */plugin-* && $file != */sleep* ]] || continue
    COLUMNS=160 LINES=60 MY_ENV_VAR=~/scripts MAIN_PANE_HEIGHT=5 tmuxp load -d -y -S "$socket" -s example "$file" >/dev/null || exit
    echo "${file##*/}"
    t list-panes -s -t example -F '#I#F #{?automatic-rename,,#W} #P#{?pane_active,*,} #{window_layout} #{pane_start_path}' ';' kill-session -t example
done
