//! Works out the digits of pi, and which paths this target and this compiler can have.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Blowfish starts from the fraction of pi: 18 subkeys, then four S-boxes of 256 words.
const PI_WORDS: usize = 18 + 4 * 256;

/// The minor version of the first Rust with AVX-512 intrinsics.
const AVX512_SINCE: u32 = 89;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sse2, avx512)");

    let table = format!("{:?}", &pi()[1..=PI_WORDS]);
    fs::write(Path::new(&env::var("OUT_DIR")?).join("pi.rs"), table)?;

    // Bare-metal x86-64 targets have no vector registers, and say so by lacking SSE2.
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" && features.split(',').any(|f| f == "sse2") {
        println!("cargo::rustc-cfg=sse2");
        if rustc_minor_version()? >= AVX512_SINCE {
            println!("cargo::rustc-cfg=avx512");
        }
    }
    Ok(())
}

fn rustc_minor_version() -> Result<u32, Box<dyn Error>> {
    let output = Command::new(env::var("RUSTC")?).arg("--version").output()?;
    let version = String::from_utf8(output.stdout)?;
    let minor = version.split('.').nth(1).ok_or("rustc gave no version")?;
    Ok(minor.parse()?)
}

const DIGITS: usize = 1 + PI_WORDS + 2;

/// A number in base 2³², whole part first. The last two digits absorb the rounding.
type Fixed = [u32; DIGITS];

/// Machin's formula: π = 16 arctan(1/5) − 4 arctan(1/239).
fn pi() -> Fixed {
    let mut sum = [0; DIGITS];
    add_arctangent(&mut sum, 16, 5);
    add_arctangent(&mut sum, -4, 239);
    sum
}

/// Adds `factor` × arctan(1/x), which is `factor` × (1/x − 1/3x³ + 1/5x⁵ − …).
fn add_arctangent(sum: &mut Fixed, factor: i64, x: u32) {
    let mut power = [0; DIGITS];
    power[0] = x;
    let (mut factor, mut odd) = (factor, 1);
    while power.iter().any(|&digit| digit != 0) {
        power = divided(power, x * x);
        add_multiple(sum, factor, &divided(power, odd));
        (factor, odd) = (-factor, odd + 2);
    }
}

fn divided(mut number: Fixed, divisor: u32) -> Fixed {
    let mut remainder = 0;
    for digit in &mut number {
        let dividend = remainder << 32 | u64::from(*digit);
        *digit = (dividend / u64::from(divisor)) as u32;
        remainder = dividend % u64::from(divisor);
    }
    number
}

fn add_multiple(sum: &mut Fixed, factor: i64, term: &Fixed) {
    let mut carry = 0;
    for (digit, &addend) in sum.iter_mut().zip(term).rev() {
        let total = i64::from(*digit) + factor * i64::from(addend) + carry;
        *digit = total as u32;
        carry = total >> 32;
    }
}
