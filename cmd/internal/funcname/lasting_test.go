package funcname

import "testing"

func TestLasting(t *testing.T) {
	for name, want := range map[string]string{
		"rec.isra.0":                    "rec",
		"grow.part.0.constprop.12":      "grow",
		"grow.isra.0.cold":              "grow.cold",
		"hash.llvm.8213740185":          "hash",
		"JS:*get v /old/my a.js:2:15":   "JS:*get v (my a.js)",
		"JS:load file:///srv/a.mjs:3:1": "JS:load (a.mjs)",
		"py::Tree.walk:/old/tree.py":    "py::Tree.walk (tree.py)",
	} {
		if got := Lasting(name); got != want {
			t.Errorf("Lasting(%q) = %q, want %q", name, got, want)
		}
	}
	for _, name := range []string{"main.part", "main.cold", "main.part.func1.2", "pkg.init.0", "JS:* /srv/a.js:5:17", "RegExp:/a/b", "Builtin:Map", ""} {
		if got := Lasting(name); got != name {
			t.Errorf("Lasting(%q) = %q, want no change", name, got)
		}
	}
}
