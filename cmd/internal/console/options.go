package console

import "strings"

// optionsAsFlags rewrites the library's advice, which names its options, for the
// user of a command. Each starts with a space, as a symbol's name would not.
var optionsAsFlags = strings.NewReplacer(
	" FoldedOptions.Period", " --period",
	" Options.DebugDirs", " --debug-dir DIR",
	" Options.Finder", " --debuginfod",
	" Options.JITDirs", " --jit-dir DIR",
	" Options.Kallsyms", " --kallsyms FILE",
	" Options.OffCPU", " --off-cpu",
	" Options.OutDir", " --out-dir DIR",
	" Options.Root", " --symfs DIR",
	" Options.TrustFiles", " --trust-files",
	" Options.Vmlinux", " --vmlinux FILE",
	" Options.Wall", " --wall",
)

// WithFlags returns text with flags in place of the library's options. A Console
// does this to all that it writes.
func WithFlags(text string) string { return optionsAsFlags.Replace(text) }
