//! The parts of a control sequence, parsed on demand from its bytes.

const MAX_PARAMS: usize = 32;

/// `CSI prefix params intermediates action`
#[derive(Clone, Copy)]
pub struct Csi<'a> {
    pub prefix: Option<u8>,
    pub params: Params<'a>,
    pub intermediates: &'a [u8],
    pub action: u8,
}

impl<'a> Csi<'a> {
    /// Splits what follows the introducer. `None` if it is malformed.
    #[inline]
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let (&action, body) = body.split_last()?;
        let (prefix, body) = match body {
            [prefix @ b'<'..=b'?', rest @ ..] => (Some(*prefix), rest),
            _ => (None, body),
        };
        let (params, intermediates) = body.split_at(Params::length(body));
        let csi = Self { prefix, params: Params(params), intermediates, action };
        intermediates.iter().all(|byte| (b' '..=b'/').contains(byte)).then_some(csi)
    }
}

/// Numbers separated by `;`, each perhaps with sub-parameters after `:`. A missing number is 0.
#[derive(Clone, Copy)]
pub struct Params<'a>(pub &'a [u8]);

#[derive(Clone, Copy)]
pub struct Param<'a> {
    pub value: usize,
    /// Empty, or from the first colon on.
    subs: &'a [u8],
}

impl<'a> Params<'a> {
    /// How many of the first bytes are parameters.
    #[inline]
    pub fn length(bytes: &[u8]) -> usize {
        bytes.iter().take_while(|byte| (b'0'..=b';').contains(byte)).count()
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Param<'a>> {
        self.0.split(|&byte| byte == b';').take(MAX_PARAMS).map(|param| {
            let (value, subs) = number(param);
            Param { value, subs }
        })
    }

    #[inline]
    pub fn get(self, index: usize) -> usize {
        self.iter().nth(index).map_or(0, |param| param.value)
    }

    /// A count or a position, where 0 means 1.
    #[inline]
    pub fn count(self, index: usize) -> usize {
        self.get(index).max(1)
    }
}

impl Param<'_> {
    #[inline]
    pub fn has_subs(self) -> bool {
        !self.subs.is_empty()
    }

    #[inline]
    pub fn subs(self) -> impl Iterator<Item = Option<usize>> {
        self.subs.split(|&byte| byte == b':').skip(1).map(|sub| (!sub.is_empty()).then(|| number(sub).0))
    }
}

/// The leading number, capped so that sums cannot overflow, and what follows it.
#[inline]
fn number(mut bytes: &[u8]) -> (usize, &[u8]) {
    let mut value = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        value = (value * 10 + usize::from(digit - b'0')).min(0xf_ffff);
        bytes = rest;
    }
    (value, bytes)
}

/// Appends a number in decimal.
#[inline]
pub fn push_number(out: &mut Vec<u8>, number: usize) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends `CSI params action`.
#[inline]
pub fn push_csi(out: &mut Vec<u8>, params: &[usize], action: u8) {
    out.extend_from_slice(b"\x1b[");
    for (index, &param) in params.iter().enumerate() {
        if index > 0 {
            out.push(b';');
        }
        push_number(out, param);
    }
    out.push(action);
}

/// Appends an operating system command made of `parts`.
pub fn push_osc(out: &mut Vec<u8>, parts: &[&str]) {
    out.extend_from_slice(b"\x1b]");
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    out.push(b'\x07');
}
