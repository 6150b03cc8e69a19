//! The one way to name a kernel: a full name to group by, a short one to show, an id to refer to.

use std::borrow::Cow;

/// Longer names lose their namespaces, and then their end.
const SHORT_NAME_CHARS: usize = 96;

/// Demangling can grow a name exponentially, so a longer one stays mangled.
const MAX_MANGLED_BYTES: usize = 8192;

/// Removes the kernel-descriptor suffix, which ROCm's tools spell in three ways or leave out.
#[inline]
pub fn canonical(raw: &str) -> &str {
    let name = raw.trim();
    let bare = [".kd", " [clone .kd]", " (.kd)"].iter().find_map(|end| name.strip_suffix(end));
    bare.unwrap_or(name)
}

/// An id that depends on the full name alone, so it is the same in every run and format.
pub fn id(full_name: &str) -> String {
    // FNV-1a, because its value is fixed by definition. The letter keeps clients from taking the
    // id for a number.
    let hash = full_name.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("k{:010x}", (hash ^ (hash >> 40)) & 0xff_ffff_ffff)
}

/// The name without return type and parameters. Two kernels can share it.
pub fn short(full_name: &str) -> String {
    let demangled = demangle(full_name);
    let name = demangled.strip_prefix("void ").unwrap_or(&demangled);
    let name = without_parameters(name).replace("(anonymous namespace)::", "");
    if name.len() <= SHORT_NAME_CHARS {
        return printable(&name, SHORT_NAME_CHARS);
    }
    printable(&without_namespaces(&name), SHORT_NAME_CHARS)
}

/// The function's own name, which instances of one template share.
pub fn function(full_name: &str) -> String {
    let short = short(full_name);
    without_namespaces(short.split('<').next().unwrap_or_default())
}

/// Text from a profile, cut to `max_chars` and with nothing in it that a terminal would obey.
pub fn printable(text: &str, max_chars: usize) -> String {
    let mut shown = String::new();
    for (count, c) in text.chars().enumerate() {
        if count == max_chars {
            shown.pop();
            shown.push('…');
            break;
        }
        let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        shown.push(if c.is_control() || reorders_text { '\u{fffd}' } else { c });
    }
    shown
}

fn demangle(name: &str) -> Cow<'_, str> {
    if !name.starts_with("_Z") || name.len() > MAX_MANGLED_BYTES {
        return name.into();
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut text = Bounded(String::new());
    let symbol = cpp_demangle::Symbol::new(name).ok();
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => text.0.into(),
        _ if text.0.len() >= MAX_MANGLED_BYTES => text.0.into(),
        _ => name.into(),
    }
}

/// Stops the demangler once it has written more than can be shown.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() < MAX_MANGLED_BYTES { Ok(()) } else { Err(std::fmt::Error) }
    }
}

fn without_parameters(name: &str) -> &str {
    if !name.ends_with(')') {
        return name;
    }
    let mut depth = 0;
    for (position, byte) in name.bytes().enumerate().rev() {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        if depth == 0 {
            // After a space it is a suffix such as ` (.jit.3)`, which tells kernels apart.
            let head = &name[..position];
            return if head.is_empty() || head.ends_with(' ') { name } else { head };
        }
    }
    name
}

fn without_namespaces(name: &str) -> String {
    let mut pieces: Vec<&str> = name.split("::").collect();
    let last = pieces.pop().unwrap_or_default();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    pieces.into_iter().map(|piece| piece.trim_end_matches(is_word)).chain([last]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptor_suffixes_do_not_make_another_kernel() {
        for suffix in ["", ".kd", " [clone .kd]", " (.kd)"] {
            assert_eq!(canonical(&format!("copy(double*, int){suffix}")), "copy(double*, int)");
        }
    }

    #[test]
    fn short_names_keep_the_function_and_its_template_arguments() {
        assert_eq!(
            short("void tile::gemm<64u, 8u>(unsigned int, void (*)(int))"),
            "tile::gemm<64u, 8u>"
        );
        assert_eq!(short("_Z5saxpyPfPKfi"), "saxpy");
        assert_eq!(short("scale(float*) (.jit.3)"), "scale(float*) (.jit.3)");
        assert_eq!(short("_Z5saxpy$jit$17$"), "_Z5saxpy$jit$17$");
        let long = "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous \
                    namespace)::AddFunctor<float>, std::array<char*, 3ul> >(int)";
        assert_eq!(
            short(long),
            "vectorized_elementwise_kernel<4, AddFunctor<float>, array<char*, 3ul> >"
        );
        assert_eq!(function(long), "vectorized_elementwise_kernel");
    }

    #[test]
    fn names_that_differ_only_at_the_end_get_different_ids() {
        let stem = format!("_ZN2ck{}", "DF16_".repeat(400));
        assert_ne!(id(&format!("{stem}a")), id(&format!("{stem}b")));
        assert_eq!(short(&stem).chars().count(), SHORT_NAME_CHARS);
    }

    #[test]
    fn ids_never_change() {
        // FNV-1a of "a" is 0xaf63dc4c8601ec8c.
        assert_eq!(id("a"), "k4c86ae8f50");
    }

    #[test]
    fn terminal_escapes_are_replaced() {
        assert_eq!(short("a\x1b[2Jb\n"), "a\u{fffd}[2Jb\u{fffd}");
    }
}
