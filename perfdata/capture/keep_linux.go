package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
)

// A keeper copies the files of the sampled processes to a build-ID cache.
// Records of different CPUs come in any order, so it decides at the end.
type keeper struct {
	root      fs.FS
	cache     *buildid.Cache
	files     map[buildid.ID]*keptFile
	processes map[int]*keptProcess
	open      int // files held open
}

// A keptFile is held open, if possible, from when it is first mapped: by the end
// it may have been deleted or rebuilt.
type keptFile struct {
	mmap perfdata.Mmap
	file rootfs.File // or nil
}

type keptProcess struct {
	files          map[buildid.ID]bool
	parent         *keptProcess
	execed, wanted bool
}

const maxHeldFiles = 256

func newKeeper(root fs.FS, cache *buildid.Cache) *keeper {
	return &keeper{root: root, cache: cache, files: make(map[buildid.ID]*keptFile), processes: make(map[int]*keptProcess)}
}

func (k *keeper) process(pid int) *keptProcess {
	p := k.processes[pid]
	if p == nil {
		p = &keptProcess{files: make(map[buildid.ID]bool)}
		k.processes[pid] = p
	}
	return p
}

// note follows a record of the kernel other than a mapping.
func (k *keeper) note(l layout, record []byte) {
	switch pid, _ := l.thread(record); typeOf(record) {
	case perfdata.TypeSample:
		k.process(pid).wanted = true
	case perfdata.TypeComm:
		if isExec(record) {
			k.process(pid).execed = true
		}
	case perfdata.TypeFork:
		if child, parent, _ := forked(record); child != parent {
			k.process(child).parent = k.process(parent)
		}
	}
}

func (k *keeper) noteMapping(m *perfdata.Mmap) {
	if m.BuildID == "" || m.Data || !isFile(m.Path) {
		return
	}
	k.process(m.PID).files[m.BuildID] = true
	f := k.files[m.BuildID]
	if f == nil {
		f = new(keptFile)
		k.files[m.BuildID] = f
	}
	if f.file == nil {
		f.mmap = *m
		if k.open < maxHeldFiles && k.find(f) {
			k.open++
		}
	}
}

// find opens f, and reports whether a file with its ID is still there.
func (k *keeper) find(f *keptFile) bool {
	for file := range candidates(k.root, &f.mmap) {
		if id, err := buildid.Read(file); err == nil && id.Matches(f.mmap.BuildID) {
			f.file = file
			return true
		}
		file.Close()
	}
	return false
}

// save fills the cache. It returns one feature for all that it could not copy.
func (k *keeper) save(ctx context.Context) []Feature {
	wanted, seen := make(map[buildid.ID]bool), make(map[*keptProcess]bool)
	for _, p := range k.processes {
		if !p.wanted {
			continue
		}
		// Until its exec, a child runs its parent's code.
		for ; p != nil && !seen[p]; p = p.parent {
			seen[p] = true
			maps.Copy(wanted, p.files)
			if p.execed {
				break
			}
		}
	}
	var failures []string
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		if err := k.copy(ctx, k.files[id]); err != nil {
			failures = append(failures, fmt.Sprintf("%s (%v)", k.files[id].mmap.Path, err))
		}
	}
	if failures == nil {
		return nil
	}
	what := slices.Min(failures)
	if len(failures) > 1 {
		what += fmt.Sprintf(" and %d more", len(failures)-1)
	}
	return []Feature{{Name: "build-ID cache", Effect: "a rebuild will lose the names in " + what}}
}

func (k *keeper) copy(ctx context.Context, f *keptFile) error {
	q := buildid.Request{ID: f.mmap.BuildID, Path: f.mmap.Path, Kind: buildid.Executable}
	var cached int64
	if old, err := k.cache.Find(ctx, q); err == nil {
		cached = sizeOf(old)
		old.Close()
	} else if ctx.Err() != nil {
		return err
	}
	if f.file == nil && k.find(f) {
		defer f.close()
	}
	switch {
	case f.file == nil && cached == 0:
		return errors.New("no readable file there has the recorded build ID")
	case f.file == nil || cached > 0 && cached >= sizeOf(f.file): // a smaller file with this ID was stripped
		return nil
	}
	return k.cache.Add(q, f.file) // which checks the copy's ID
}

// sizeOf returns the size of f, or 0 if that is not known.
func sizeOf(f fs.File) int64 {
	fi, err := f.Stat()
	if err != nil {
		return 0
	}
	return fi.Size()
}

func (f *keptFile) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}

func (k *keeper) close() {
	for _, f := range k.files {
		f.close()
	}
}
