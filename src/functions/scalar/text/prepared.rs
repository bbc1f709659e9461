//! Work that depends only on some arguments, such as compiling a pattern, done once for each run
//! of rows in which they stay the same.

use crate::Result;
use crate::functions::Call;

/// What `prepare` makes of `N` text arguments.
pub(super) struct Prepared<'a, 'c, const N: usize, T, F> {
    call: &'c Call<'a>,
    indices: [usize; N],
    is_constant: bool,
    prepare: F,
    /// The arguments that were last prepared, and what came of them.
    last: Option<([&'a str; N], T)>,
}

impl<'a, 'c, const N: usize, T, F: Fn([&'a str; N]) -> Result<T>> Prepared<'a, 'c, N, T, F> {
    /// Prepares the arguments at `indices`. One that is absent or NULL reads as empty.
    pub fn new(call: &'c Call<'a>, indices: [usize; N], prepare: F) -> Self {
        let is_constant = indices.iter().flat_map(|&i| call.args.get(i)).all(|arg| arg.is_constant);
        Self { call, indices, is_constant, prepare, last: None }
    }

    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&mut T> {
        if !self.is_constant || self.last.is_none() {
            self.refresh(row)?;
        }
        let Some((_, prepared)) = &mut self.last else { unreachable!("it was just prepared") };
        Ok(prepared)
    }

    fn refresh(&mut self, row: usize) -> Result<()> {
        let args = self.call.args;
        let texts = self.indices.map(|i| args.get(i).and_then(|arg| arg.get(row)).unwrap_or(""));
        if self.last.as_ref().is_none_or(|(last, _)| *last != texts) {
            self.last = Some((texts, (self.prepare)(texts)?));
        }
        Ok(())
    }
}
