//! Any bytes, read as the sheet of a workbook. Those that start as no XML does are the workbook.

#![no_main]

use sipql_fuzz::{read_to_end, zipped};

const QUERIES: &[&str] = &["FROM 'input.xlsx'", "FROM read_xlsx('input.xlsx', range => 'B2:D9')"];

const PACKAGE: &str = r#"<Relationships><Relationship Id="w" Target="xl/workbook.xml"
    Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>
    </Relationships>"#;
const WORKBOOK: &str = r#"<workbook xmlns:r="r"><sheets><sheet name="One" r:id="s"/></sheets>
    </workbook>"#;
const RELATIONS: &str = r#"<Relationships><Relationship Id="s" Target="worksheets/sheet1.xml"
    Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/>
    </Relationships>"#;

/// The styles 1 to 3 are a date, a time of day and a duration.
const STYLES: &str = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/>
    <xf numFmtId="21"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;

fn workbook_around(sheet: &[u8]) -> Vec<u8> {
    zipped(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("_rels/.rels", PACKAGE.as_bytes()),
        ("xl/workbook.xml", WORKBOOK.as_bytes()),
        ("xl/_rels/workbook.xml.rels", RELATIONS.as_bytes()),
        ("xl/styles.xml", STYLES.as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet),
    ])
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let workbook = if bytes.starts_with(b"<") { &workbook_around(bytes) } else { bytes };
    read_to_end("input.xlsx", workbook, QUERIES);
});
