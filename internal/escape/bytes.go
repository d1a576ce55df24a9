package escape

import "unsafe"

// AppendBytes is [Append] for a text that must not overlap b.
func AppendBytes(b, text []byte) []byte { return Append(b, view(text)) }

// AppendJSONBytes is [AppendJSON] for a text that must not overlap b.
func AppendJSONBytes(b, text []byte) []byte { return AppendJSON(b, view(text)) }

// view spares a copy for each sample. The string must not outlive the call that it is given to.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
