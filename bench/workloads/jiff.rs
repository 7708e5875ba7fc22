//! jiff workload: zoned arithmetic, rounding, formatting and parsing, and an unwinding panic.

use crate::{civil, tz::TimeZone, Error, Span, Timestamp, ToSpan, Unit};
use std::{collections::BTreeMap, format, println, string::ToString, vec::Vec};

fn run() -> Result<(), Error> {
    let zones = [
        TimeZone::posix("EST5EDT,M3.2.0,M11.1.0")?,
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3")?,
        TimeZone::UTC,
    ];
    let mut weekdays = BTreeMap::new();
    let mut lines = Vec::new();
    for step in 0..40_000i64 {
        let start = Timestamp::from_second(step * 48_271 % 1_900_000 * 997)?;
        let start = start.to_zoned(zones[step as usize % zones.len()].clone());
        let end = start.checked_add((step % 40).months().days(step % 29).minutes(step % 1000))?;
        let span = start.until((Unit::Year, &end))?;
        assert_eq!(span.to_string().parse::<Span>()?.fieldwise(), span);
        let text = end.round(Unit::Minute)?.strftime("%A %d %B %Y %H:%M").to_string();
        let parsed = civil::DateTime::strptime("%A %d %B %Y %H:%M", &text)?;
        assert_eq!(end.timestamp().to_string().parse::<Timestamp>()?, end.timestamp());
        *weekdays.entry(parsed.weekday().to_monday_one_offset()).or_insert(0u32) += 1;
        lines.push(format!("{parsed} {span:#}"));
    }
    lines.sort();
    println!("{weekdays:?}");
    lines.iter().step_by(4000).for_each(|line| println!("{line}"));
    println!("{}", "2023-02-29".parse::<civil::Date>().unwrap_err());
    std::panic::set_hook(std::boxed::Box::new(|_| {}));
    let overflow = std::panic::catch_unwind(|| civil::Date::MAX + std::hint::black_box(1).days());
    println!("overflow panics: {}", overflow.is_err());
    Ok(())
}

#[no_mangle]
pub extern "C" fn main() -> i32 {
    run().map_err(|error| std::eprintln!("{error}")).is_err() as i32
}
