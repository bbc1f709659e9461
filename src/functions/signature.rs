//! What a function accepts and returns, and how one of its overloads is chosen.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::coercion::Operand;
use crate::data::Type;
use crate::{Error, Result};

/// The types of one call: each operand is cast to its parameter before the kernel sees it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    pub parameters: Vec<Type>,
    pub returns: Type,
}

impl Signature {
    pub fn new(parameters: impl Into<Vec<Type>>, returns: Type) -> Self {
        Self { parameters: parameters.into(), returns }
    }
}

/// Works out the signature for these operands: `None` if the overload is not for them, and an
/// error if it is but the call is wrong.
pub(crate) type Resolver = fn(&[Operand]) -> Result<Option<Signature>>;

pub(crate) enum Shape {
    Fixed(Signature),
    /// Types that depend on the operands. `shown` is for people: `(T[], T) -> BOOLEAN`.
    Generic {
        shown: &'static str,
        resolve: Resolver,
    },
}

impl Shape {
    fn signature_for(&self, operands: &[Operand]) -> Result<Option<Signature>> {
        let signature = match self {
            Self::Fixed(signature) => Some(signature.clone()),
            Self::Generic { resolve, .. } => resolve(operands)?,
        };
        Ok(signature.filter(|signature| signature.parameters.len() == operands.len()))
    }

    /// The total cost of casting `operands` to the parameters. Only a generic form may ask for a
    /// cast that is not implicit.
    fn cost(&self, operands: &[Operand], signature: &Signature) -> Option<u32> {
        /// Dearer than any implicit cast.
        const FORCED_CAST: u32 = 1_000;
        let forced = matches!(self, Self::Generic { .. }).then_some(FORCED_CAST);
        let casts = operands.iter().zip(&signature.parameters);
        casts.map(|(operand, parameter)| operand.cost_as(parameter).or(forced)).sum()
    }
}

/// One form of a function, and the code `K` that carries it out.
pub(crate) struct Overload<K> {
    pub shape: Shape,
    pub kernel: K,
}

/// A function by name, with all its forms.
pub(crate) struct Function<K> {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// One sentence, for the reference.
    pub doc: &'static str,
    pub overloads: Vec<Overload<K>>,
    /// May give another result each time, so it is never folded, moved or shared.
    pub is_volatile: bool,
    /// Its forms with fewer than two arguments depend on `now()`, which moves in a continuous
    /// query.
    pub reads_clock: bool,
    /// Takes `name := value` arguments, and reads them from [`Operand::name`].
    pub takes_names: bool,
}

impl<K> Function<K> {
    /// A function with no forms yet.
    pub fn new(name: &'static str, doc: &'static str) -> Self {
        let overloads = Vec::new();
        Self {
            name,
            aliases: &[],
            doc,
            overloads,
            is_volatile: false,
            reads_clock: false,
            takes_names: false,
        }
    }

    pub fn aliases(&mut self, aliases: &'static [&'static str]) -> &mut Self {
        self.aliases = aliases;
        self
    }

    pub fn volatile(&mut self) -> &mut Self {
        self.is_volatile = true;
        self
    }

    pub fn reading_the_clock(&mut self) -> &mut Self {
        self.reads_clock = true;
        self
    }

    pub fn named_arguments(&mut self) -> &mut Self {
        self.takes_names = true;
        self
    }

    /// Adds a form with fixed types.
    pub fn form(
        &mut self,
        parameters: impl Into<Vec<Type>>,
        returns: Type,
        kernel: K,
    ) -> &mut Self {
        let shape = Shape::Fixed(Signature::new(parameters, returns));
        self.overloads.push(Overload { shape, kernel });
        self
    }

    /// Adds a form whose types depend on its operands. `resolve` vouches for the casts that it asks
    /// for, so it may ask for ones that are not implicit.
    pub fn generic(&mut self, shown: &'static str, resolve: Resolver, kernel: K) -> &mut Self {
        self.overloads.push(Overload { shape: Shape::Generic { shown, resolve }, kernel });
        self
    }

    /// The index and signature of the overload for these operands. If none fits, foreign types are
    /// replaced by the nearest native ones for a second try, and those inside lists for a third.
    pub fn resolve(&self, operands: &[Operand]) -> Result<(usize, Signature)> {
        self.cheapest(operands).or_else(|error| {
            let nearest: Vec<Operand> = operands.iter().map(Operand::nearest).collect();
            let unrefined = || Vec::from_iter(nearest.iter().map(Operand::unrefined));
            self.cheapest(&nearest).or_else(|_| self.cheapest(&unrefined())).map_err(|_| error)
        })
    }

    /// The overload whose casts cost least. The earlier one wins a tie.
    fn cheapest(&self, operands: &[Operand]) -> Result<(usize, Signature)> {
        let mut best = None;
        let mut least_cost = u32::MAX;
        for (index, overload) in self.overloads.iter().enumerate() {
            let Some(signature) = overload.shape.signature_for(operands)? else { continue };
            if let Some(cost) = overload.shape.cost(operands, &signature)
                && cost < least_cost
            {
                least_cost = cost;
                best = Some((index, signature));
            }
        }
        best.ok_or_else(|| self.no_match(operands))
    }

    /// Each form as people read it: `upper(VARCHAR) -> VARCHAR`.
    pub fn forms(&self) -> impl Iterator<Item = String> {
        self.overloads.iter().map(|overload| match &overload.shape {
            Shape::Fixed(Signature { parameters, returns }) => {
                format!("{}({}) -> {returns}", self.name, type_list(parameters))
            }
            Shape::Generic { shown, .. } => format!("{}{shown}", self.name),
        })
    }

    fn no_match(&self, operands: &[Operand]) -> Error {
        let given = type_list(operands.iter().map(|operand| &operand.ty));
        let forms: Vec<String> = self.forms().collect();
        let name = match self.name {
            "~~" => "LIKE",
            "~~*" => "ILIKE",
            "~~~" => "GLOB",
            name => name,
        };
        Error::types(format!("`{name}` cannot take ({given})"))
            .with_hint(format!("add a cast, to reach one of these:\n{}", forms.join("\n")))
    }
}

/// Interns the name of an embedding program's function. Names are `'static`, so it is leaked, but
/// only once however often it is registered.
pub(crate) fn lasting_name(name: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock();
    let lasting = kept.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    kept.insert(lasting);
    lasting
}

fn type_list<'a>(types: impl IntoIterator<Item = &'a Type>) -> String {
    types.into_iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

/// The functions of one kind, found by name or alias in any case.
pub(crate) struct Registry<K> {
    functions: Vec<Function<K>>,
}

impl<K> Registry<K> {
    /// A registry of what each of `families` adds.
    pub fn of(families: &[fn(&mut Self)]) -> Self {
        let mut registry = Self { functions: Vec::new() };
        families.iter().for_each(|register| register(&mut registry));
        registry
    }

    /// Starts a function. Its forms follow, chained.
    pub fn add(&mut self, name: &'static str, doc: &'static str) -> &mut Function<K> {
        debug_assert!(self.find(name).is_none(), "{name} is registered twice");
        self.functions.push_mut(Function::new(name, doc))
    }

    /// A function that an earlier family added, to give it forms for more types.
    pub fn extend(&mut self, name: &str) -> &mut Function<K> {
        let found = self.functions.iter_mut().find(|function| function.name == name);
        found.unwrap_or_else(|| unreachable!("{name} is extended before it is added"))
    }

    pub fn find(&self, name: &str) -> Option<&Function<K>> {
        let is_match = |known: &&str| known.eq_ignore_ascii_case(name);
        self.functions.iter().find(|f| is_match(&f.name) || f.aliases.iter().any(is_match))
    }

    pub fn functions(&self) -> &[Function<K>] {
        &self.functions
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.functions.iter().flat_map(|f| f.aliases.iter().copied().chain([f.name]))
    }
}
