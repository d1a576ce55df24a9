package object

// A Handle holds a File for the public type objfile.File, which embeds it. It
// has no exported methods, so nothing of File shows through.
type Handle struct {
	f      *File
	settle *func(Need, uint64)
}

// NewHandle returns a Handle that holds f.
func NewHandle(f *File, settle func(Need, uint64)) Handle { return Handle{f, &settle} }

func (h *Handle) held() *Handle { return h }

// Of returns the File behind an *objfile.File.
func Of(public interface{ held() *Handle }) *File { return public.held().f }

// For is like Of, but first settles the companions that n wants.
func For(public interface{ held() *Handle }, n Need) *File {
	(*public.held().settle)(n, 0)
	return Of(public)
}
