package funcname

import (
	"slices"
	"testing"
)

func TestShortestLabelKeepsTheFunction(t *testing.T) {
	for name, want := range map[string]string{
		"JS:*parseStatement /srv/my shop/parser.js:12:5":            "parseStatement",
		"JS:^get size node:internal/url:12:5":                       "size",
		"JS:~Module._compile node:internal/modules/cjs/loader:1:2":  "_compile",
		"JS:*load file:///srv/app.mjs:3:1":                          "load",
		"JS:*spin [eval]:1:14":                                      "spin",
		"JS:* /srv/app.js:5142:17":                                  "app.js:5142:17",
		"Builtin:ArrayMap":                                          "ArrayMap",
		"py::Tree.walk:/usr/lib/python3.12/tree.py":                 "walk",
		"py::<module>:/srv/app.py":                                  "py::<module>",
		"py::_load:<frozen importlib._bootstrap>":                   "_load",
		"fib@/srv/fib.rb:3":                                         "fib",
		"TRACE_1::fib.lua:3":                                        "TRACE_1",
		"int java.util.HashMap.hash(java.lang.Object)":              "hash",
		"Ljava/util/HashMap;::get":                                  "get",
		"void [App] Shop.Cart::Add(class System.String)[Optimized]": "Add",
		"cfree@GLIBC_2.2.5":                                         "cfree",
		"memcpy@@GLIBC_2.14":                                        "memcpy",
		"memcpy@plt":                                                "memcpy@plt",
		"grow.part.0.cold":                                          "grow",
		"std::vector<std::pair<int, a::b> >::push_back":             "push_back",
		"node::fs::Open(v8::Value const&) const":                    "Open",
		"ns::Set<a::b>::operator<":                                  "operator<",
		"operator new":                                              "operator new",
		"<alloc::vec::Vec<T> as core::ops::Drop>::drop":             "drop",
		"net/http.(*Server).Serve":                                  "Serve",
		"example.com/m.run.func1.2":                                 "run.func1",
		"slices.Sort[go.shape.int]":                                 "Sort",
		"[libc.so.6+0x2ab160]":                                      "[libc.so.6+0x2ab160]",
		"main":                                                      "main",
		"":                                                          "",
	} {
		labels := Labels(name)
		shrinks := slices.IsSortedFunc(labels, func(a, b string) int { return len(b) - len(a) })
		if labels[0] != name || labels[len(labels)-1] != want || !shrinks {
			t.Errorf("got %q, want ever shorter labels from the name to %q", labels, want)
		}
	}
}
