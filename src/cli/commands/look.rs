//! The commands that set how a result looks.

use super::{Done, unquoted};
use crate::cli::failure::Failure;
use crate::cli::runner::Runner;

pub(super) fn maxrows(runner: &mut Runner, operand: &str) -> Done {
    runner.printer.look.most_rows = match operand {
        "" => None,
        "-1" => Some(usize::MAX),
        count => Some(
            count.parse().map_err(|_| Failure::new(".maxrows takes a number, or -1 for all"))?,
        ),
    };
    Ok(())
}

pub(super) fn maxwidth(runner: &mut Runner, operand: &str) -> Done {
    let mistake = |_| Failure::new(".maxwidth takes a number up to 65535, or 0 for the terminal's");
    let width: u16 = if operand.is_empty() { 0 } else { operand.parse().map_err(mistake)? };
    runner.printer.look.width = (width > 0).then_some(width.into());
    Ok(())
}

pub(super) fn nullvalue(runner: &mut Runner, operand: &str) -> Done {
    runner.printer.look.null = (!operand.is_empty()).then(|| unquoted(operand));
    Ok(())
}

pub(super) fn headers(runner: &mut Runner, operand: &str) -> Done {
    runner.printer.look.hides_header = match operand.to_ascii_lowercase().as_str() {
        "on" => false,
        "off" => true,
        _ => return Err(Failure::new(".headers takes `on` or `off`")),
    };
    Ok(())
}
