# What -t finds, and what it says when it finds nothing.
# shellcheck shell=bash disable=SC2016

t new -d -s alpha -n one cat \; new-window -d -t alpha: -n two cat \; split-window -d -t alpha:two cat
t new -d -s alps -n one cat
t new -d -s beta -n solo cat
for target in alpha alph al =alpha =alph 'b*' '$1' '$9' %2 %9 @1 @9 alpha:two alpha:9 alpha:1.1 alpha:1.7 none ''; do
    t has-session -t "$target"
done
t has-session -t=beta
for target in alpha alpha: =alpha =alpha: alpha:1 alpha:tw alpha:=tw alpha:=two alpha:two.1 alpha:.0 \
    alpha:+ alpha:- 'alpha:$' 'alpha:^' 'alpha:!' alpha:@1 beta:@1 alpha:1.%2 alpha:0.%2 alpha:.%2 @1.1 @1 '$0' '$0:1' \
    %2 %9 solo 0 1 :0 .0 0.0 alpha.0 none none: none.0 :none; do
    t send-keys -t "$target" '' \; display -p -t "$target" '#S:#I.#P'
done
for target in alpha alpha:1 %2 =alpha none; do
    t list-panes -t "$target" -F '#{pane_id}'
    t list-panes -s -t "$target" -F '#{pane_id}'
    t list-windows -t "$target" -F '#{window_id}'
done
t display -p '#S'
t display -p -t none '[#S]'
t display -p -t %9 '[#{pane_id}]'
t display -p -t alpha:9 '[#S]'
for target in alpha =alpha none none: alpha:one %0; do
    t new-window -d -t "$target" -P cat
done
