package maps_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/maps"
)

func mapOf(start, size, offset uint64, path string) *maps.Map {
	return &maps.Map{Start: start, Size: size, Offset: offset, DSO: &maps.DSO{Path: path, Kind: maps.KindOf(path)}}
}

func jitMap(start, size uint64) *maps.Map {
	return &maps.Map{Start: start, Size: size, DSO: &maps.DSO{Path: "jit-1.dump", Kind: maps.JIT}}
}

func TestSplitKeepsOffsets(t *testing.T) {
	var s maps.Space
	lib, hole := mapOf(0x1000, 0x4000, 0x8000, "/lib.so"), mapOf(0x2000, 0x1000, 0, "/other.so")
	s.Mmap(lib)
	s.Mmap(hole)
	want := []maps.Span{{First: 0x1000, Last: 0x1fff, Map: lib}, {First: 0x2000, Last: 0x2fff, Map: hole}, {First: 0x3000, Last: 0x4fff, Map: lib}}
	if diff := cmp.Diff(want, slices.Collect(s.Maps(0, 1<<64-1))); diff != "" {
		t.Errorf("Maps (-want +got):\n%s", diff)
	}
	if got := s.Find(0x3010).Offset(0x3010); got != 0xa010 {
		t.Errorf("offset in the right-hand part = %#x, want 0xa010", got)
	}
}

func TestWhatHidesAnOverlay(t *testing.T) {
	for path, hides := range map[string]bool{
		"//anon": false, "/memfd:doublemapper (deleted)": false, "[anon:dalvik-jit]": false, "/dev/zero (deleted)": false,
		"/anon_hugepage (deleted)": false, "/SYSV00000000 (deleted)": false, "[heap]": false, "[stack:12]": false,
		"/usr/bin/node": false, // the same view again, as after mprotect
		"/lib/libc.so":  true, "/home/memfd:x": true, "//toolong": true,
	} {
		var s maps.Space
		s.Mmap(mapOf(0x1000, 0x3000, 0, "/usr/bin/node"))
		fn, later := jitMap(0x2010, 0x20), mapOf(0x2000, 0x1000, 0x1000, path)
		s.Overlay(fn)
		s.Mmap(later)
		want := fn
		if hides {
			want = later
		}
		if got := s.Find(0x2018).Map; got != want {
			t.Errorf("after a map of %s the address is in %s, want %s", path, got.DSO.Path, want.DSO.Path)
		}
	}
}

func TestAliasFollowsKernelText(t *testing.T) {
	const text, page = 0xffffffff81000000, 0xfffffe0000006000
	var s maps.Space
	s.Alias(page, 0x1000, text+0x5000)
	kernel := mapOf(text, 0x100000, 0, "vmlinux")
	s.Mmap(kernel)
	span := s.Find(page + 0x10)
	if span.Map != kernel || span.Offset(page+0x10) != 0x5010 || span.First != page || span.Last != page+0xfff {
		t.Errorf("Find = %+v, want the one page, at offset 0x5000 of the kernel", span)
	}
}

// TestAgainstSlice compares a Space with two slices that hold the map and the
// overlay of each address.
func TestAgainstSlice(t *testing.T) {
	const size = 256
	rng := rand.New(rand.NewPCG(2, 2))
	var s maps.Space
	var below, above [size]*maps.Map
	var all []*maps.Map
	for step := range uint64(2000) {
		start := rng.Uint64N(size)
		m := mapOf(start, 1+rng.Uint64N(min(40, size-start)), step*size*2, []string{"//anon", "/lib.so"}[rng.IntN(2)])
		op := rng.IntN(5)
		switch {
		case op == 0 && len(all) > 0:
			m = all[max(0, len(all)-1-rng.IntN(10))]
			s.Remove(m)
		case op < 3:
			op, m.DSO.Kind = 1, maps.JIT
			s.Overlay(m)
		default:
			s.Mmap(m)
		}
		all = append(all, m)
		for a := m.Start; a < m.Start+m.Size; a++ {
			switch {
			case op == 0 && below[a] == m:
				below[a] = nil
			case op == 0 && above[a] == m:
				above[a] = nil
			case op == 1:
				above[a] = m
			case op >= 3:
				if below[a] = m; m.DSO.Kind == maps.File {
					above[a] = nil
				}
			}
		}
		for a := uint64(0); a < size; {
			span := s.Find(a)
			for a = span.First; a <= span.Last && a < size; a++ {
				want := above[a]
				if want == nil {
					want = below[a]
				}
				if span.Map != want {
					t.Fatalf("step %d: address %d is in %v, want %v", step, a, span.Map, want)
				}
			}
		}
	}
}
