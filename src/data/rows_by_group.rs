//! Row numbers arranged by the group that each belongs to.

/// The rows of group `g` are `rows[starts[g]..starts[g + 1]]`.
pub(crate) struct RowsByGroup {
    pub starts: Vec<u32>,
    pub rows: Vec<u32>,
}

impl RowsByGroup {
    /// A counting sort, so the rows of a group keep their order. A row whose group is `count` or
    /// more is left out.
    pub fn new(groups: &[u32], count: usize) -> Self {
        let members = || groups.iter().enumerate().filter(|(_, group)| (**group as usize) < count);
        let mut starts = vec![0_u32; count + 1];
        members().for_each(|(_, &group)| starts[group as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut rows = vec![0; end as usize];
        for (row, &group) in members().rev() {
            starts[group as usize] -= 1;
            rows[starts[group as usize] as usize] = row as u32;
        }
        Self { starts, rows }
    }

    pub fn range(&self, group: usize) -> std::ops::Range<usize> {
        self.starts[group] as usize..self.starts[group + 1] as usize
    }
}
