package inject

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
)

// A file is an ELF file to write.
type file struct {
	place
	functions []*function // by address; they do not overlap
	layout    elfgen.Layout
}

// A place is a file or a directory, as we find it and as perf will.
type place struct{ local, recorded string }

// arrange gives each function a file.
func arrange(functions []*function, o *Options) ([]*file, error) {
	var dumps []*maps.DSO
	byDump := make(map[*maps.DSO][]*function)
	for _, f := range functions {
		if byDump[f.Map.DSO] == nil {
			dumps = append(dumps, f.Map.DSO)
		}
		byDump[f.Map.DSO] = append(byDump[f.Map.DSO], f)
	}
	var files []*file
	taken := make(map[string]int)
	for _, dump := range dumps {
		functions := byDump[dump]
		dir, err := o.directory(functions[0])
		if err != nil {
			return nil, err
		}
		// Some tools take any "jitted-" file for a single function.
		groups, prefix := slices.Chunk(functions, 1), "jitted"
		if o.SingleELF {
			groups, prefix = slices.Values(pack(functions)), "jittedpack"
		}
		for group := range groups {
			pid, index := group[0].Identity()
			name := fmt.Sprintf("%s-%d-%d", prefix, pid, index)
			// Processes in different namespaces can have one PID.
			if taken[name]++; taken[name] > 1 {
				name = fmt.Sprintf("%s-%d", name, taken[name])
			}
			name += ".so"
			f := &file{place: place{filepath.Join(dir.local, name), path.Join(dir.recorded, name)}, functions: group}
			for _, fn := range group {
				fn.file = f
			}
			files = append(files, f)
		}
	}
	return files, nil
}

// directory returns where the files of f's jitdump go.
func (o *Options) directory(f *function) (place, error) {
	local := o.OutDir
	if local == "" {
		root, name := f.Source()
		dir, ok := root.(rootfs.Dir)
		if !ok {
			return place{}, errors.New("inject: the jitdumps are not in a directory, so give a directory for the ELF files with Options.OutDir")
		}
		var err error
		if local, err = dir.Path(path.Dir(rootfs.Name(name))); err != nil || root == o.Root {
			return place{local, path.Dir(f.Map.DSO.Path)}, err
		}
	}
	local, err := filepath.Abs(local)
	if err != nil {
		return place{}, err
	}
	p := place{local, filepath.ToSlash(local)}
	// perf puts its --symfs in front of every path.
	if root, ok := o.Root.(rootfs.Dir); ok {
		abs, _ := filepath.Abs(string(root))
		if rel, err := filepath.Rel(abs, local); err == nil && filepath.IsLocal(rel) {
			p.recorded = path.Join("/", filepath.ToSlash(rel))
		}
	}
	return p, os.MkdirAll(local, 0o777)
}

// Functions lie as far apart in a file as in memory, so a file may waste only
// so much, and span only so much.
const (
	maxWaste = 32 << 20
	maxSpan  = 512 << 20
)

// pack splits functions into few groups, in each of which none overlap.
func pack(functions []*function) [][]*function {
	type key struct {
		start uint64
		index int
	}
	order := make([]key, len(functions))
	for i, f := range functions {
		order[i] = key{f.Map.Start, i}
	}
	slices.SortFunc(order, func(a, b key) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return a.index - b.index
	})
	type pile struct {
		group     int
		end, code uint64
	}
	var groups [][]*function
	var open []pile // by end
	for _, k := range order {
		f := functions[k.index]
		start, size := f.Map.Start, f.Map.Size
		p := pile{group: -1}
		// Take the pile that ends first, if it ends in time and is not too far.
		for len(open) > 0 && open[0].end <= start && p.group < 0 {
			span := start + size - groups[open[0].group][0].Map.Start
			if span <= min(maxSpan, maxWaste+4*(open[0].code+size)) {
				p = open[0]
			}
			open = slices.Delete(open, 0, 1)
		}
		if p.group < 0 {
			p.group, groups = len(groups), append(groups, nil)
		}
		groups[p.group] = append(groups[p.group], f)
		p.end, p.code = start+size, p.code+size
		at, _ := slices.BinarySearchFunc(open, p.end+1, func(q pile, end uint64) int { return cmp.Compare(q.end, end) })
		open = slices.Insert(open, at, p)
	}
	return groups
}
