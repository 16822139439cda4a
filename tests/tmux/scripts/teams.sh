# shellcheck shell=bash disable=SC2016
# The team modes of oh-my-codex and oh-my-claudecode start two workers, prompt them and shut them down.
OMC_TRUSTED_CLI_DIRS=$(dirname "$(command -v claude)")
export OMC_TRUSTED_CLI_DIRS
# oh-my-codex's status pane writes in the team's folder every 5 s, even while a shutdown is deleting that. Once is enough.
export OMX_HUD_AUTHORITY_MIN_INTERVAL_MS=3600000
git config --global user.name tester && git config --global user.email tester@example.org

# lead LINE: runs it in the leader's pane.
lead() {
    quiet send-keys -t "$leader" "$1 >~/said 2>&1; echo \$? >~/status; tmux wait-for -S over" Enter ';' wait-for over
    echo "${1%% \"*}: $(cat ~/status)"
    [ "$(cat ~/status)" = 0 ] || cat ~/said
}
# oh-my-codex has a status pane too. It resizes that, and replaces it with one under the leader, in its own time.
status='#{m:*hud*,#{pane_start_command}}'
panes() {
    [ "$cli" != omx ] || await is "$leader" "#{P:#{?$status,#{==:#{pane_width},$1},}}" 1
    quiet list-panes -t "$leader" -f "#{!:$status}" -F '#{pane_active} #{pane_left} #{pane_width} #{pane_at_top} #{pane_dead}'
}
prompted() { [ "$(grep -l inbox ~/prompts-* | wc -l)" = 2 ]; }

for program in 'omx 2:executor' 'omc 2:claude'; do
    read -r cli workers <<<"$program"
    git init -q ~/"$cli" && git -C ~/"$cli" commit -q --allow-empty -m first
    printf '.omx\n.omc\n' >~/"$cli"/.git/info/exclude
    leader=$(quiet new -d -s "$cli" -c ~/"$cli" -x 200 -y 50 -P -F '#D' bash)
    lead "$cli team $workers \"fix the tests\""
    await prompted
    panes 100
    team=$(basename "$(dirname "$(find ~ -path "*/.$cli*/state/team/*" -name config.json | head -n 1)")")
    lead "$cli team shutdown \"$team\" --force"
    panes 200
    rm ~/prompts-*
done
