//! A terminal's modes as plain numbers, so that a holder can put back what a killed client changed.

use std::os::fd::AsFd;

use rustix::termios::{self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes};

/// The input, output, control and local flags. `None` for what is no terminal.
pub fn modes(terminal: impl AsFd) -> Option<[u32; 4]> {
    let now = termios::tcgetattr(terminal).ok()?;
    Some([now.input_modes.bits(), now.output_modes.bits(), now.control_modes.bits(), now.local_modes.bits()])
}

pub fn set_modes(terminal: impl AsFd, [input, output, control, local]: [u32; 4]) -> std::io::Result<()> {
    let mut settings = termios::tcgetattr(&terminal)?;
    settings.input_modes = InputModes::from_bits_retain(input);
    settings.output_modes = OutputModes::from_bits_retain(output);
    settings.control_modes = ControlModes::from_bits_retain(control);
    settings.local_modes = LocalModes::from_bits_retain(local);
    Ok(termios::tcsetattr(terminal, OptionalActions::Now, &settings)?)
}
