//! Running hooks: after a command, and for what has happened to the server.

use std::collections::BTreeMap;

use persist_model::Result;
use persist_model::layout::{Notice, Place};

use crate::call::{Call, Context};
use crate::job::{Job, Task};
use crate::syntax::{self, Command};

impl Call<'_> {
    fn hook_context(
        &self,
        hook: &str,
        current: Option<Place>,
        mut variables: BTreeMap<String, String>,
    ) -> Context {
        variables.insert("hook".into(), hook.into());
        Context { current, variables, in_hook: true, ..self.context.clone() }
    }

    fn hook_lines(&self, hook: &str, place: Option<Place>) -> Vec<Vec<Command>> {
        self.settings(place).list(hook).iter().flat_map(|line| self.parse(line)).collect()
    }

    /// Runs a hook now, and waits for it, as for `set-hook -R`.
    pub async fn run_hook(
        &mut self,
        hook: &str,
        place: Option<Place>,
        variables: BTreeMap<String, String>,
    ) -> Result<()> {
        self.run_nested(self.hook_lines(hook, place), self.hook_context(hook, place, variables)).await
    }

    pub async fn run_command_hook(&mut self, hook: &str, command: &Command) {
        let place = self
            .acted_on
            .and_then(|place| self.relocate(place))
            .or_else(|| Some(self.finder().ok()?.current));
        let words =
            command.words.iter().enumerate().map(|(at, word)| (format!("hook_argument_{at}"), word.clone()));
        let flags = command
            .flags
            .iter()
            .map(|(flag, value)| (format!("hook_flag_{flag}"), value.clone().unwrap_or("1".into())));
        let variables =
            words.chain(flags).chain([("hook_arguments".into(), command.arguments().join(" "))]).collect();
        if let Err(fault) = self.run_hook(hook, place, variables).await {
            self.complain(&fault.message);
        }
    }

    /// In tmux these hooks hold up no client, and print nothing. So one that may wait goes to another process.
    pub async fn run_due_hooks(&mut self) {
        while !self.notices.is_empty() && self.acquire().await.is_ok() {
            let notice = self.notices.remove(0);
            let place = self.place_of_notice(&notice);
            let lines = self.hook_lines(&notice.hook, place);
            let context =
                Context { is_silent: true, ..self.hook_context(&notice.hook, place, variables(&notice)) };
            if lines.iter().flatten().any(may_wait) {
                let lines = lines.iter().map(|line| syntax::join(line, " ; ")).collect();
                _ = self.spawn(Job::Task(Task { on_success: lines, ..Task::default() }), context);
            } else {
                _ = self.run_nested(lines, context).await;
            }
        }
    }

    fn place_of_notice(&self, notice: &Notice) -> Option<Place> {
        let (session, window) =
            (notice.session.as_ref().map(|it| it.0), notice.window.as_ref().map(|it| it.0));
        let current = self.finder().ok()?.current;
        let [session, window, pane] =
            [session.or(Some(current.session)), window, notice.pane].map(|id| id.unwrap_or(u32::MAX));
        self.relocate(Place { session, window, pane, index: current.index }).or(Some(current))
    }
}

fn may_wait(command: &Command) -> bool {
    match command.name {
        "run-shell" | "if-shell" => !command.has('b') || command.has('F'),
        "wait-for" => !command.has('S') && !command.has('U'),
        name => matches!(name, "source-file" | "display-popup"),
    }
}

fn variables(Notice { session, window, pane, client, .. }: &Notice) -> BTreeMap<String, String> {
    let all = [
        ("hook_client", client.clone()),
        ("hook_pane", pane.map(|id| format!("%{id}"))),
        ("hook_session", session.as_ref().map(|(id, _)| format!("${id}"))),
        ("hook_session_name", session.as_ref().map(|(_, name)| name.clone())),
        ("hook_window", window.as_ref().map(|(id, _)| format!("@{id}"))),
        ("hook_window_name", window.as_ref().map(|(_, name)| name.clone())),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
