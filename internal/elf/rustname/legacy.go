package rustname

import (
	"strconv"
	"strings"
	"unicode"
)

var escapes = map[string]string{"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}

// legacy decodes Rust's legacy scheme: a nested C++ name whose last
// part is a hash.
func legacy(name string) (string, bool) {
	const hashSize = len("h0123456789abcdef")
	rest, ok := strings.CutPrefix(name, "_ZN")
	var parts []string
	for ok && !strings.HasPrefix(rest, "E") {
		text := strings.TrimLeft(rest, "0123456789")
		n, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if ok = err == nil && n <= len(text); ok {
			parts, rest = append(parts, text[:n]), text[n:]
		}
	}
	if !ok || len(parts) < 2 || rest != "E" && rest[1] != '.' {
		return "", false
	}
	hash, parts := parts[len(parts)-1], parts[:len(parts)-1]
	if len(hash) != hashSize || strings.TrimRight(hash, "0123456789abcdef") != "h" {
		return "", false
	}
	for i, part := range parts {
		if strings.HasPrefix(part, "_$") {
			part = part[1:]
		}
		// An escape stands between two dollar signs.
		pieces := strings.Split(strings.ReplaceAll(part, "..", "::"), "$")
		if len(pieces)%2 == 0 {
			return "", false
		}
		for j := 1; j < len(pieces); j += 2 {
			if s, ok := escapes[pieces[j]]; ok {
				pieces[j] = s
			} else if r, err := strconv.ParseUint(strings.TrimPrefix(pieces[j], "u"), 16, 21); err == nil && unicode.IsPrint(rune(r)) {
				pieces[j] = string(rune(r))
			} else {
				return "", false
			}
		}
		parts[i] = strings.Join(pieces, "")
	}
	return strings.Join(parts, "::"), true
}
