//! Unsigned LEB128: seven bits a byte, lowest first, with the top bit set on all but the last.

pub fn write(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// Takes a number off the front, or gives None if it has no end.
pub fn read(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..=last)?.iter().rev();
    Some(digits.fold(0, |high, digit| high << 7 | u64::from(digit & 0x7f)))
}
