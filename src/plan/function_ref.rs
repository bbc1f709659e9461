//! How a plan refers to a built-in function.

use std::fmt;

use crate::functions::Function;

/// One form of a function in a registry. Its name and index identify it in any process.
pub(crate) struct FunctionRef<K: 'static> {
    pub function: &'static Function<K>,
    pub overload: usize,
}

impl<K: Copy> FunctionRef<K> {
    pub fn kernel(&self) -> K {
        self.function.overloads[self.overload].kernel
    }
}

impl<K> Clone for FunctionRef<K> {
    fn clone(&self) -> Self {
        Self { function: self.function, overload: self.overload }
    }
}

impl<K> PartialEq for FunctionRef<K> {
    fn eq(&self, other: &Self) -> bool {
        (self.function.name, self.overload) == (other.function.name, other.overload)
    }
}

impl<K> fmt::Debug for FunctionRef<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name)
    }
}
