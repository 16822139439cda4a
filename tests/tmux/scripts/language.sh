# shellcheck shell=bash disable=SC2016
# The command language, hooks, and the commands that run others.
t new -d -s main -n first cat
cat >~/conf <<'EOF'
# A comment
NAME=value
%hidden SECRET=hush
set -g @plain a\ b ; set -g @single '$NAME\n' # another
set -g @double "$NAME ${SECRET}x \$ \101 \u00e9 ~"
set -g @joined one\
two
%if #{==:#{session_name},other}
set -g @if other
%elif "#{session_name}"
set -g @if elif
%else
set -g @if else
%endif
if -F 1 {
    set -g @block "in a block"
    if -F 0 { set -g @inner no } { set -g @inner yes }
}
kill-window -t missing ; set -g @skipped yes
set -g @after error
bind -n -N 'A note' M-x display 'one two' \; new-window -d
EOF
t source-file ~/conf
t display -p '#{@plain}|#{@single}|#{@double}|#{@joined}|#{@if}|#{@block}|#{@inner}|#{@skipped}|#{@after}'
t show-environment -g NAME ';' show-environment -gh SECRET ';' list-keys -T root M-x
printf 'set -g @a 1\nnonsense\n' >~/bad
t source-file ~/bad
t source-file ~/missing
t source-file -q ~/missing
echo 'set -g @a 1 ; neww -d -n x' >~/listed
t source-file -nv ~/listed

t if-shell 'exit 1' 'display -p yes' 'display -p no'
t if-shell -F -t main '#{==:#S,main}' "set @x 1 ; display -p 'x=#{@x}'" 'display -p no'
t if-shell -F 1 'kill-window -t missing ; display -p skipped' ';' display -p goes-on
t if-shell -F 1 nonsense
t run-shell 'echo "#S"; echo unseen >&2; exit 3'
t run-shell -c / pwd
t run-shell -C 'display -p "from #S"'
t run-shell 'tmux display -p nested'
t run-shell -b 'tmux set -g @late yes; tmux wait-for -S late' ';' wait-for late ';' show -gv @late
t if-shell -b true 'wait-for -S later' ';' wait-for later
t wait-for -L lock ';' wait-for -U lock ';' wait-for -U lock
t set -s 'command-alias[20]' 'say=display -p' ';' display -p defined
t say hello

t set-hook -g after-new-window 'set -gF @new "#{hook} #W"' ';' set-hook -ga after-new-window 'set -g @second yes'
t set-hook -g 'session-renamed[4]' 'set -gF @renamed "#{hook_session} #{hook_session_name}"'
t set-hook -w window-layout-changed 'set -gF @layout "#{hook_window} #{window_panes}"'
t set-hook -g pane-exited 'set -gF @exited "#{hook_pane}"; wait-for -S exited'
t set-hook -g no-such-hook 'display x'
t set-hook -g session-created nonsense
t show-hooks -g after-new-window ';' show-hooks -g session-renamed ';' show-hooks -w
t split-window -d cat ';' new-window -d -n hooked cat ';' rename-session renamed
t display -p '#{@new}|#{@second}|#{@renamed}|#{@layout}'
t new-window -d true ';' wait-for exited ';' show -gv @exited
t set-hook -gu 'after-new-window[0]' ';' show-hooks -g after-new-window
t set -gu @second ';' set-hook -R after-new-window ';' show -gv @second
t set -g update-environment 'A B' ';' set -ga update-environment C ';' set -g 'update-environment[7]' D
t show -g update-environment ';' display -p '#{update-environment[1]} #{update-environment}'
t set -g 'status[1]' on

t set -g @n 7 ';' set -g @text 'héllo wörld' ';' set -g @path /a/b/c.txt
for format in '#{e|+:#{@n},5}' '#{e|/|f|3:22,7}' '#{e|%:7,4}' '#{e|<:2,10}' '#{s/l+/L/:@text}' '#{s/(.)ö/\1\1/;=4:@text}' \
    '#{=/3/...:@text}' '#{=-3:@text}' '[#{p8:@n}][#{p-8:@n}]' '#{n:@text} #{w:@text}' '#{b:@path} #{d:@path}' '#{q:@text}' \
    '#{m/ri:^H.L,#{@text}}' '#{m:*wör*,#{@text}}' '#{?0,a,#{@n},b,c}' '#{?missing,a}' '#{&&:1,1,0}#{||:0,0,1}' '#{!:0}#{!!:x}' \
    '#{l:#{@n}#,}' '#{a:65}' '#{c:red} #{c:colour208}' '#{R:ab,3}' '#{W:#I ,[#I] }' '#{P:#D#{?loop_last_flag,.,+}}' '#{S:#S}' \
    '#{N:hooked}#{N/s:none}' '#{unknown}|#{pane_unknown}' '###{@n}#,#}' '#[fg=red]##[x]' '#{t/f/%Y:@n}'; do
    t display -p "$format"
done

# Control mode. The numbers of a block vary.
printf '%s\n' 'display -p one ; display -p two' nonsense 'kill-window -t missing' 'list-clients -F "#{client_control_mode} #S"' >~/input
quiet -C attach -t renamed <~/input | sed -E 's/^(%(begin|end|error)) [0-9]+ [0-9]+/\1/' | grep -v '^%session-changed'
coproc control { quiet -C attach -t renamed; }
expect() { while IFS= read -r -t 30 line <&"${control[0]}"; do [[ $line != $1* ]] || { echo "$line" && return; }; done; echo "no $1"; }
expect %session-changed
quiet send-keys -t renamed:0 -l 'a\b' && expect %output
quiet rename-window -t renamed:0 other && expect '%window-renamed @0'
echo 'refresh-client -C 100x40' >&"${control[1]}" && expect '%layout-change @0'
echo 'refresh-client -B "name::#{@n}"' >&"${control[1]}" && expect %subscription-changed
# An empty line detaches. A tmux that is killed while it has output for a control client stays for good.
echo >&"${control[1]}"
wait
