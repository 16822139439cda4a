//! A line that the user is typing at the bottom of the view.

use ratatui::crossterm::event::Event;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::action::Target;

pub enum Purpose {
    Filter,
    Search,
    New,
    Rename(Target),
    Send(Target),
}

pub struct Prompt {
    pub purpose: Purpose,
    input: Input,
}

impl Prompt {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, input: Input::default() }
    }

    pub fn label(&self) -> String {
        match &self.purpose {
            Purpose::Filter => "/".to_owned(),
            Purpose::Search => "Search: ".to_owned(),
            Purpose::New => "New session, NAME [COMMAND]: ".to_owned(),
            Purpose::Rename(target) => format!("Rename '{}' to: ", target.name),
            Purpose::Send(target) => format!("Send to '{}': ", target.name),
        }
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn edit(&mut self, event: &Event) {
        let Event::Paste(text) = event else {
            self.input.handle_event(event);
            return;
        };
        for c in text.trim_end_matches(['\r', '\n']).chars() {
            self.input.handle(InputRequest::InsertChar(if c.is_control() { ' ' } else { c }));
        }
    }
}
