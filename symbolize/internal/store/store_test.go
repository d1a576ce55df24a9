package store_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

func load(t *testing.T, s *store.Store, name string) (*store.Handle, *store.Binary) {
	t.Helper()
	file, _ := fixture.ELF(t, "0123456789abcdefghij", name)
	src, err := s.Open(t.Context(), store.InMemory(name, func() []byte { return file }))
	if err != nil {
		t.Fatal(err)
	}
	h, b, err := s.Load(t.Context(), src, name)
	if err != nil {
		t.Fatal(err)
	}
	return h, b
}

func TestFileIsLoadedOnce(t *testing.T) {
	s := store.New(store.Config{})
	h, a := load(t, s, "a")
	_, again := load(t, s, "a")
	_, other := load(t, s, "b")
	if again != a || other == a || h.Binary() != a {
		t.Errorf("loaded a as %p and %p, and b as %p", a, again, other)
	}
	s.Close()
	if h.Binary() != nil {
		t.Error("the file outlived Close")
	}
}

func TestLimitDropsTheFileUsedLongestAgo(t *testing.T) {
	s := store.New(store.Config{MemoryLimit: 1})
	defer s.Close()
	first, _ := load(t, s, "a")
	second, _ := load(t, s, "b")
	if first.Binary() != nil || second.Binary() == nil {
		t.Errorf("kept %v and %v, want only the second", first.Binary() != nil, second.Binary() != nil)
	}
}

func TestCancelledSearchSettlesNothing(t *testing.T) {
	s := store.New(store.Config{})
	defer s.Close()
	_, b := load(t, s, "a")
	ctx, cancel := context.WithCancel(t.Context())
	err := s.Supply(ctx, b, object.NeedTables, 0, func(object.Companion) []store.Place {
		cancel()
		return nil
	})
	if _, wants := b.Wants(object.NeedTables, 0); !errors.Is(err, context.Canceled) || !wants {
		t.Errorf("after a cancelled search: error %v, and wants a debug file: %v", err, wants)
	}
	err = s.Supply(t.Context(), b, object.NeedTables, 0, func(object.Companion) []store.Place { return nil })
	if _, wants := b.Wants(object.NeedTables, 0); err != nil || wants {
		t.Errorf("after a whole search: error %v, and wants a debug file: %v", err, wants)
	}
}

func TestNumberOfFilesIsBounded(t *testing.T) {
	s := store.New(store.Config{})
	defer s.Close()
	first, _ := load(t, s, "first")
	var last *store.Handle
	for i := range 4096 {
		if first.Binary() == nil {
			t.Fatalf("the first file was dropped after %d others", i)
		}
		last, _ = load(t, s, strconv.Itoa(i))
	}
	if first.Binary() != nil || last.Binary() == nil {
		t.Errorf("kept the first: %v, and the last: %v", first.Binary() != nil, last.Binary() != nil)
	}
}
