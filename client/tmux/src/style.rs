//! tmux's colours and styles, as far as is needed to check and convert them.

const NAMES: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const ATTRIBUTES: &str = "default none acs bright bold dim underscore blink reverse hidden italics strikethrough \
    double-underscore curly-underscore dotted-underscore dashed-underscore overline attr ignore list range align \
    push-default pop-default set-default";

/// The colour as `0xRRGGBB`, in xterm's palette.
pub fn rgb(colour: &str) -> Option<u32> {
    let colour = colour.to_lowercase();
    if let Some(hex) = colour.strip_prefix('#') {
        return u32::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 6);
    }
    let numbered = colour
        .strip_prefix("colour")
        .or(colour.strip_prefix("color"))
        .and_then(|index| index.parse::<u8>().ok());
    let named = |name: &str| NAMES.iter().position(|other| *other == name).map(|at| at as u8);
    let index =
        numbered.or_else(|| named(&colour)).or_else(|| Some(8 + named(colour.strip_prefix("bright")?)?))?;
    let mix = |[red, green, blue]: [u32; 3]| red << 16 | green << 8 | blue;
    let index = u32::from(index);
    Some(match index {
        7 => 0xc0c0c0,
        8 => 0x808080,
        0..16 => mix([1, 2, 4].map(|bit| {
            if index & bit == 0 {
                0
            } else if index < 8 {
                0x80
            } else {
                0xff
            }
        })),
        16..232 => mix([36, 6, 1]
            .map(|place| (index - 16) / place % 6)
            .map(|level| if level == 0 { 0 } else { 55 + 40 * level })),
        _ => mix([8 + 10 * (index - 232); 3]),
    })
}

/// Any colour passes, since tmux also knows the hundreds that X11 names.
pub fn is_valid(style: &str) -> bool {
    let is_attribute = |word: &str| {
        ATTRIBUTES.split(' ').any(|known| known == word || word.strip_prefix("no") == Some(known))
    };
    let is_part = |part: &str| match part.split_once('=') {
        Some((name, _)) => {
            ["fg", "bg", "us", "fill", "align", "list", "range", "width", "pad"].contains(&name)
        }
        None => part.is_empty() || part.split('|').all(is_attribute),
    };
    style.contains("#{") || style.to_lowercase().split([' ', ',', '\n']).all(is_part)
}
