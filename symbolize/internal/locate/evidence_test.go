package locate

import (
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
)

func TestFileAheadOfTheClock(t *testing.T) {
	now := time.Now()
	f := New(Config{Facts: &Facts{Times: &evidence.Recording{File: rootfs.Stamp{Modified: now.Add(-time.Hour)}}}})
	for _, tt := range []struct {
		what    string
		inode   uint64
		written time.Duration
		want    evidence.Verdict
	}{
		{"before the recording", 7, -2 * time.Hour, evidence.Proved},
		{"after the recording", 7, -time.Minute, evidence.Refuted},
		{"ahead of the clock", 7, 24 * time.Hour, evidence.Unchecked},
		{"ahead of the clock, with another inode", 8, 24 * time.Hour, evidence.Refuted},
	} {
		at := now.Add(tt.written)
		s := rootfs.Stamp{Inode: tt.inode, Links: 1, Born: at, Modified: at, Changed: at}
		got := f.judgeStamp("the file", maps.DSO{Path: "/opt/app", Inode: 7}, s)
		if got.Verdict != tt.want || got.Verdict != evidence.Proved && got.Advice == "" {
			t.Errorf("a file written %s: %+v, want %v", tt.what, got, tt.want)
		}
	}
}
