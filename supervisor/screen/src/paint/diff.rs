//! Changes one screen's cells into another's in few bytes, with vt100's `contents_diff`.

use persist_history::params::push_csi;
use persist_history::row::{Cell, Content, Run};
use persist_history::style::Style;

use super::painter::Painter;
use crate::grid::{new_vt100, vt100_stand_in};
use crate::parser::{Parser, Token};
use crate::screen::Screen;

/// The result lacks whatever vt100 cannot hold, so the caller must check it.
pub fn paint(old: &Screen, new: &Screen, painter: &mut Painter) {
    let diff = copy(new).screen().contents_diff(copy(old).screen());
    let (diff, mut parser, mut at) = (diff.as_bytes(), Parser::default(), 0);
    // vt100's moves are absolute. The painter's also work in a terminal that is taller than the session.
    let (mut y, mut target) = (0, Some(0));
    loop {
        let start = at;
        let Some((token, _)) = parser.next(diff, &mut at) else { return };
        match token {
            Token::Csi(csi) if csi.action == b'H' => {
                (y, target) = (csi.params.count(0) - 1, Some(csi.params.count(1) - 1));
            }
            Token::Control(b'\r') => target = Some(0),
            Token::Control(b'\n') => y += 1,
            _ => {
                if let Some(x) = target.take() {
                    painter.go_to(x, y);
                }
                painter.out.extend_from_slice(&diff[start..at]);
            }
        }
    }
}

/// The screen in vt100, with no row wrapped, the cursor at home and the default pen.
fn copy(screen: &Screen) -> vt100::Parser {
    let (mut bytes, mut pen) = (Vec::new(), Style::default());
    for (y, row) in screen.rows(0..screen.rows).enumerate() {
        push_csi(&mut bytes, &[y + 1], b'H');
        row.visit(row.cells.len(), |_, run| match run {
            Run::Text(Cell { content, style }) => {
                pen.change_to(&style.sgr_only(), &mut bytes);
                let stand_in = vt100_stand_in(content, content.columns(screen.cols)).map(Content::Char);
                stand_in.as_ref().unwrap_or(content).write(&mut bytes);
            }
            Run::Blanks(count, background) => {
                pen.change_to(&Style::erased(background), &mut bytes);
                push_csi(&mut bytes, &[count], b'X');
                push_csi(&mut bytes, &[count], b'C');
            }
            Run::Mark(_) => {}
        });
    }
    bytes.extend_from_slice(b"\x1b[m\x1b[H");
    let mut parser = new_vt100(screen.cols, screen.rows);
    parser.process(&bytes);
    parser
}
