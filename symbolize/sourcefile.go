package symbolize

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// maxSourceSize bounds what is read of a source file.
const maxSourceSize = 16 << 20

// Source returns up to 16 MiB of a source file that [Code.Lines] names, from its
// absolute path below root. It returns nil if there is no such file, or if it fails
// the checksum in the debug information. That gives a [Warning], and so does a file
// without a checksum that is newer than the code.
func (c *Code) Source(root fs.FS, file string) []byte {
	if root == nil || c.sym == nil || !path.IsAbs(file) {
		return nil
	}
	f, err := rootfs.Open(root, file)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, maxSourceSize)) // a part will do
	finding, warn := c.judgeSource(file, text, info), c.native.files.Warn
	if finding.Verdict == evidence.Refuted {
		warn(miss.WarnFile, file, errors.New(finding.Miss().Text))
		return nil
	}
	finding.Warn(warn, miss.WarnFile, file)
	return text
}

// judgeSource says whether c was compiled from text.
func (c *Code) judgeSource(file string, text []byte, info fs.FileInfo) evidence.Finding {
	const restore = "restore the source that was compiled"
	var built time.Time
	if c.file != nil {
		if want := c.file.Checksum(c.sym.Addr, file); want != nil && info.Size() == int64(len(text)) {
			if sum := md5.Sum(text); bytes.Equal(sum[:], want) {
				return evidence.Prove("it has the checksum that the debug information states")
			}
			return evidence.Refute(miss.ChangedFile, "the source fails the checksum in the debug information, so its text is not shown", restore)
		}
		built = c.file.Source.Stamp.Modified
	}
	// A binary may be a later copy, but it was built before it ran.
	facts := c.native.files.Facts
	ran, edited := facts.Times.Wall(cmp.Or(c.at.time, facts.Times.LastSample())), info.ModTime()
	const firstRealYear = 1981 // archives and reproducible builds state earlier ones
	switch known := built.Year() >= firstRealYear; {
	case known && edited.After(built), ran.Before(edited):
		return evidence.Doubt("the source is newer than the code, so its text may not belong to the instructions", restore)
	case !known && c.file != nil && edited.Year() >= firstRealYear:
		return evidence.Doubt("the source has no checksum, and it is unknown when the code was built", "if it has changed since, "+restore)
	}
	return evidence.Doubt("the source has no checksum, but is older than the code", "")
}
