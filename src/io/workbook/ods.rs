//! The merged cells of an ods, which the library that reads its values does not tell.

use std::io::{BufReader, Read, Seek};

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use crate::pipeline::cancel;

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

/// An attribute that says for how many rows or columns something counts.
fn count_in(element: &BytesStart, name: &str) -> Parsed<u32> {
    match element.try_get_attribute(name)? {
        Some(count) => Ok(count.value.parse::<u32>()?.max(1)),
        None => Ok(1),
    }
}

pub(super) fn merged_cells(file: impl Read + Seek, sheet: &str) -> Parsed<Vec<Dimensions>> {
    let mut archive = ZipArchive::new(file)?;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    xml.config_mut().expand_empty_elements = true;
    let mut merged = Vec::new();
    let mut is_in_the_sheet = false;
    let mut row = 0_u32;
    let mut repeats = 0;
    let mut column = 0_u32;
    let mut buffer = Vec::new();
    loop {
        cancel::spend(buffer.len());
        buffer.clear();
        let element = match xml.read_event_into(&mut buffer)? {
            Event::Start(element) => element,
            Event::End(end) if is_in_the_sheet && end.name().as_ref() == "table:table" => break,
            Event::Eof => break,
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table" => {
                let name = element.try_get_attribute("table:name")?.map(|name| name.value);
                is_in_the_sheet = quick_xml::escape::unescape(&name.unwrap_or_default())? == sheet;
            }
            _ if !is_in_the_sheet => {}
            "table:table-row" => {
                row = row.saturating_add(repeats);
                repeats = count_in(&element, "table:number-rows-repeated")?;
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let height = count_in(&element, "table:number-rows-spanned")?;
                let width = count_in(&element, "table:number-columns-spanned")?;
                if height > 1 || width > 1 {
                    let end = (row.saturating_add(height - 1), column.saturating_add(width - 1));
                    merged.push(Dimensions { start: (row, column), end });
                }
                let cells = count_in(&element, "table:number-columns-repeated")?;
                column = column.saturating_add(cells);
            }
            _ => {}
        }
    }
    Ok(merged)
}
