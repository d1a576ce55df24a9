package object

// A Handle holds a File for the public type objfile.File, which embeds it. It
// has no exported methods, so nothing of File shows through.
type Handle struct{ f *File }

// NewHandle returns a Handle that holds f.
func NewHandle(f *File) Handle { return Handle{f} }

func (h *Handle) file() *File { return h.f }

// Of returns the File behind an *objfile.File.
func Of(public interface{ file() *File }) *File { return public.file() }
