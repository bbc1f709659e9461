//! The `source` of an event: the table that was changed, and the place in the database's log.
//!
//! Each connector has fields of its own for that place. They are told apart by their names, since
//! an unwrapped event does not say which connector it is from.

use std::num::{NonZeroI64, NonZeroU32};

use super::position::{Log, Offset, Phase, Position, stable_hash};
use super::tables::TableName;
use crate::io::field::Integer;
use crate::io::json::embedded::{Kind, Value};

type Member<'a> = Option<Value<'a>>;

/// The members that name a table.
pub(super) type TableMembers<'a> = [Member<'a>; 4];

/// The members that are not `null`, under Debezium's names.
#[derive(Default)]
pub(super) struct Source<'a> {
    name: Member<'a>,
    db: Member<'a>,
    schema: Member<'a>,
    table: Member<'a>,
    snapshot: Member<'a>,
    time: Time<'a>,
    // PostgreSQL
    lsn: Member<'a>,
    sequence: Member<'a>,
    // MySQL and MariaDB
    server_id: Member<'a>,
    file: Member<'a>,
    pos: Member<'a>,
    row: Member<'a>,
    // SQL Server and Db2
    commit_lsn: Member<'a>,
    change_lsn: Member<'a>,
    event_serial_no: Member<'a>,
    // Oracle
    commit_scn: Member<'a>,
    scn: Member<'a>,
    rs_id: Member<'a>,
    ssn: Member<'a>,
    // MongoDB
    ord: Member<'a>,
}

/// One time, in up to three units.
#[derive(Default)]
pub(super) struct Time<'a> {
    ts_ms: Member<'a>,
    ts_us: Member<'a>,
    ts_ns: Member<'a>,
}

impl<'a> Time<'a> {
    /// Where the member `name` goes, if it is a time.
    #[inline(always)]
    pub fn slot(&mut self, name: &[u8]) -> Option<&mut Member<'a>> {
        match name {
            b"ts_ms" => Some(&mut self.ts_ms),
            b"ts_us" => Some(&mut self.ts_us),
            b"ts_ns" => Some(&mut self.ts_ns),
            _ => None,
        }
    }

    /// Some snapshots have the time 0, which stands for none.
    #[inline(always)]
    pub fn nanos(&self) -> Option<NonZeroI64> {
        let (count, unit) = match (self.ts_ns, self.ts_us) {
            (Some(nanos), _) => (nanos, 1),
            (None, Some(micros)) => (micros, 1_000),
            (None, None) => (self.ts_ms?, 1_000_000),
        };
        NonZeroI64::new(count.parsed::<Integer>()?.saturating_mul(unit))
    }
}

impl<'a> Source<'a> {
    /// Where the member `name` goes, if it is of use.
    #[inline(always)]
    pub fn slot(&mut self, name: &[u8]) -> Option<&mut Member<'a>> {
        Some(match name {
            b"name" => &mut self.name,
            b"db" => &mut self.db,
            b"schema" => &mut self.schema,
            b"table" | b"collection" => &mut self.table,
            b"snapshot" => &mut self.snapshot,
            b"lsn" => &mut self.lsn,
            b"sequence" => &mut self.sequence,
            b"server_id" => &mut self.server_id,
            b"file" => &mut self.file,
            b"pos" => &mut self.pos,
            b"row" => &mut self.row,
            b"commit_lsn" => &mut self.commit_lsn,
            b"change_lsn" => &mut self.change_lsn,
            b"event_serial_no" => &mut self.event_serial_no,
            b"commit_scn" => &mut self.commit_scn,
            b"scn" => &mut self.scn,
            b"rs_id" => &mut self.rs_id,
            b"ssn" => &mut self.ssn,
            b"ord" => &mut self.ord,
            _ => return self.time.slot(name),
        })
    }

    #[inline(always)]
    pub fn set(&mut self, name: &[u8], value: Value<'a>) {
        if value.kind() != Kind::Null
            && let Some(slot) = self.slot(name)
        {
            *slot = Some(value);
        }
    }

    pub fn table(&self) -> TableName<'a> {
        let text = |member: Member<'a>| member.map(Value::text).unwrap_or_default();
        TableName {
            server: text(self.name),
            database: text(self.db),
            schema: text(self.schema),
            table: text(self.table),
        }
    }

    /// Whether it names its table in the very words of `other`, which is quicker to tell.
    #[inline(always)]
    pub fn spells_its_table_as(&self, other: &TableMembers) -> bool {
        let is_same = |own: Member, other: Member| match (own, other) {
            (Some(own), Some(other)) => own.bytes() == other.bytes(),
            (own, other) => own.is_none() && other.is_none(),
        };
        self.table_members().into_iter().zip(other).all(|(own, other)| is_same(own, *other))
    }

    #[inline(always)]
    pub fn table_members(&self) -> TableMembers<'a> {
        [self.table, self.schema, self.db, self.name]
    }

    pub fn is_mongodb(&self) -> bool {
        self.ord.is_some()
    }

    #[inline(always)]
    pub fn phase(&self) -> Phase {
        match self.snapshot.map(Value::bytes) {
            None | Some(b"false") => Phase::Streaming,
            Some(b"incremental") => Phase::IncrementalSnapshot,
            Some(_) => Phase::Snapshot,
        }
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        let (log, offset) = self.offset().unwrap_or_default();
        let connector = self.name.map(Value::bytes).unwrap_or_default();
        let (file_stem, _) = self.file_name().unwrap_or_default();
        Position {
            log,
            origin: stable_hash(&[connector, file_stem]).get() as u32,
            server: small_number(self.server_id),
            offset,
            phase: self.phase(),
            changed_at: self.time.nanos(),
            ..Position::default()
        }
    }

    #[inline(always)]
    fn offset(&self) -> Option<(Log, Offset)> {
        let write_ahead = self.write_ahead_offset().map(|offset| (Log::WriteAhead, offset));
        write_ahead
            .or_else(|| Some((Log::Binary, self.binary_offset()?)))
            .or_else(|| Some((Log::ChangeTable, self.change_table_offset()?)))
            .or_else(|| Some((Log::Redo, self.redo_offset()?)))
            .or_else(|| Some((Log::Operations, self.operations_offset()?)))
    }

    /// The stem and the number of a file such as `binlog.000003`.
    #[inline(always)]
    fn file_name(&self) -> Option<(&'a [u8], u64)> {
        let name = self.file?.bytes();
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (stem, number) = name.split_at(name.len() - digits);
        Some((stem, leading_number(number)?))
    }

    /// A row is locked from its change to the commit, so the LSNs of one key are in order. But a
    /// change may be logged before a snapshot and committed after it. `sequence` shows that: it has
    /// the LSN of the commit before, and then the event's own, which an incremental snapshot has
    /// nowhere else.
    #[inline(always)]
    fn write_ahead_offset(&self) -> Option<Offset> {
        let sequence = self.sequence.map(Value::bytes).unwrap_or_default();
        let lsn = match self.lsn {
            Some(_) => number(self.lsn)?,
            None => first_entry(sequence.split(|byte| *byte == b',').nth(1)?)?,
        };
        Some(Offset { major: lsn.max(first_entry(sequence).unwrap_or(0)), minor: lsn })
    }

    /// The number in the file's name counts, since `binlog.999999` comes before `binlog.1000000`.
    fn binary_offset(&self) -> Option<Offset> {
        let (_, file) = self.file_name()?;
        let minor = number(self.pos)? << 64 | number(self.row).unwrap_or(0);
        Some(Offset { major: file.into(), minor })
    }

    /// A snapshot has only a `commit_lsn`.
    fn change_table_offset(&self) -> Option<Offset> {
        let change = hexadecimal(self.change_lsn);
        let major = hexadecimal(self.commit_lsn).or(change)?;
        Some(Offset { major, minor: with_serial(change, self.event_serial_no) })
    }

    /// A snapshot has only an `scn`. Changes that share one are ordered by their redo records.
    fn redo_offset(&self) -> Option<Offset> {
        let change = number(self.scn).or(number(self.commit_scn))?;
        let commit = number(self.commit_scn).unwrap_or(change);
        let minor = with_serial(hexadecimal(self.rs_id), self.ssn);
        Some(Offset { major: commit << 64 | change, minor })
    }

    /// `ord` counts the operations within a second.
    fn operations_offset(&self) -> Option<Offset> {
        let minor = number(self.ord)?;
        Some(Offset { major: number(self.time.ts_ms)? / 1000, minor })
    }
}

/// A count of up to 64 bits, which may be in a string.
#[inline(always)]
fn number(member: Member) -> Option<u128> {
    let value = member?;
    let quickly = value.parsed::<Integer>().and_then(|count| u64::try_from(count).ok());
    quickly.or_else(|| value.text().parse().ok()).map(u128::from)
}

/// A count from 1 on.
#[inline(always)]
pub(super) fn small_number(member: Member) -> Option<NonZeroU32> {
    NonZeroU32::new(number(member)?.try_into().ok()?)
}

/// The first number of a list that is written inside a string, as in `[\"12\",\"34\"]`.
#[inline(always)]
fn first_entry(list: &[u8]) -> Option<u128> {
    let marks = list.iter().take_while(|byte| matches!(byte, b'[' | b'\\' | b'"' | b' '));
    leading_number(&list[marks.count()..]).map(u128::from)
}

/// The number that `text` starts with.
#[inline(always)]
fn leading_number(text: &[u8]) -> Option<u64> {
    text.first().filter(|first| first.is_ascii_digit())?;
    let mut digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    digits
        .try_fold(0_u64, |number, digit| number.checked_mul(10)?.checked_add((digit - b'0').into()))
}

/// A number in groups of fixed width, as in `00000027:00000758:0005` or `0x0000a1.0002f4c1.0010`.
fn hexadecimal(member: Member) -> Option<u128> {
    let text = member?.bytes().trim_ascii();
    let groups = text.strip_prefix(b"0x").unwrap_or(text);
    let mut digits = groups.iter().filter(|byte| !matches!(byte, b':' | b'.')).peekable();
    digits.peek()?;
    digits.try_fold(0_u128, |number, digit| {
        Some(number.checked_mul(16)? | u128::from(char::from(*digit).to_digit(16)?))
    })
}

/// `offset` and then `serial`, as one number. Only Db2's offsets leave no room, and it has none.
fn with_serial(offset: Option<u128>, serial: Member) -> u128 {
    let offset = offset.unwrap_or(0);
    let serial = small_number(serial).map_or(0, NonZeroU32::get);
    offset.checked_mul(1 << 32).map_or(offset, |shifted| shifted | u128::from(serial))
}
