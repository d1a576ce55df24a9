package locate

import (
	"context"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// MappedID returns the build ID of the file or vDSO that the process pid has mapped
// at m, or "" if that is unknown or refuted. It looks for no file that holds only data.
func (f *Files) MappedID(ctx context.Context, pid int, m *maps.Map) buildid.ID {
	if m.DSO.BuildID != "" || m.Data {
		return m.DSO.BuildID
	}
	bind := f.Bind(ctx, pid, m)
	b := f.Binary(ctx, bind)
	if b != nil && bind.Finding.Verdict == evidence.Proved {
		return b.ID
	}
	listed := f.Facts.BuildID(bind.DSO)
	if b != nil && !b.ID.Matches(listed) || bind.Miss.Reason == miss.ChangedFile {
		return "" // the header describes another file at that path
	}
	return listed
}
