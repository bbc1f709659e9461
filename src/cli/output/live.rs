//! The table of a continuous query on a terminal, drawn again in its place as it changes.

use std::io::{self, Write};

use console::style;
use sipql::text::printable;

use super::Look;
use super::table::{self, cut};
use crate::cli::execution::{Execution, Remarks};
use crate::cli::failure::Failure;
use crate::cli::terminal::{self, Size};

pub fn redraw(execution: &mut Execution, look: &Look) -> Result<(), Failure> {
    let mut drawn = Vec::new();
    let mut drawn_for = terminal::size();
    while let Some(batch) = execution.next() {
        let Remarks { notes, rows_left_out } = execution.remarks();
        let screen = terminal::size();
        if std::mem::replace(&mut drawn_for, screen) != screen {
            // The terminal may have wrapped the old lines, so their number is no longer known.
            io::stdout().write_all(b"\x1b[H\x1b[2J")?;
            drawn.clear();
        }
        let Size { width, height } = screen;
        let mut frame = Vec::new();
        let room = Size { width, height: height.saturating_sub(notes.len()) };
        table::print_frame(&batch?, rows_left_out, room, look, &mut frame)?;
        for note in notes {
            let mut line = format!("note: {}", printable(&note));
            cut(&mut line, width.saturating_sub(1));
            writeln!(frame, "{}", style(line).yellow())?;
        }
        if frame != drawn {
            // Moves up to the first line of the last frame and clears from there. That and the new
            // frame are one write, which does not flicker.
            let lines = drawn.iter().filter(|byte| **byte == b'\n').count();
            let wipe = if lines > 0 { format!("\r\x1b[{lines}A\x1b[J") } else { String::new() };
            io::stdout().write_all(&[wipe.as_bytes(), &frame].concat())?;
            drawn = frame;
        }
    }
    Ok(())
}
