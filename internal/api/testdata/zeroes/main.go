// Zeroes calls each function of a table, which its test adds, and each method of
// what those return: with sound arguments, with each in turn zero, and with all
// of them zero. It prints what it has tried, and each call that panics.
//
// Its arguments are files of the kinds that the functions read.
package main

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

type function struct {
	name  string
	value any
}

var (
	input string // a file, or the URL of a server of this program
	said  = make(map[string]bool)
)

func main() {
	time.AfterFunc(5*time.Minute, func() {
		debug.SetTraceback("all")
		panic("a call hangs")
	})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for _, input = range append(os.Args[1:], server.URL) {
		for _, f := range functions {
			try(f.name, reflect.ValueOf(f.value), 2)
		}
	}
}

// zeroValue stands in the table for a type that a caller has not had made.
func zeroValue[T any]() *T { return new(T) }

func say(line string) {
	if !said[line] {
		said[line] = true
		fmt.Println(line)
	}
}

// sound returns a value of type t that a function can work with, if one is known.
func sound(t reflect.Type) reflect.Value {
	data, _ := os.ReadFile(input)
	samples := func() any {
		r, _ := symbolize.Open(context.Background(), os.Args[1], nil)
		return r
	}
	makers := map[reflect.Type]func() any{
		reflect.TypeFor[context.Context]():       func() any { return context.Background() },
		reflect.TypeFor[string]():                func() any { return input },
		reflect.TypeFor[time.Duration]():         func() any { return time.Second },
		reflect.TypeFor[io.Reader]():             func() any { return bytes.NewReader(data) },
		reflect.TypeFor[io.ReaderAt]():           func() any { return bytes.NewReader(data) },
		reflect.TypeFor[io.Writer]():             func() any { return io.Discard },
		reflect.TypeFor[buildid.ID]():            func() any { return buildid.ID("\xab\xcd") },
		reflect.TypeFor[jitdump.Header]():        func() any { return jitdump.Header{Machine: elf.EM_X86_64} },
		reflect.TypeFor[*perfdata.Info]():        func() any { return fixture.Info(false) },
		reflect.TypeFor[*os.File]():              func() any { f, _ := os.Open(os.Args[1]); return f },
		reflect.TypeFor[*perfdata.Reader]():      func() any { r, _ := perfdata.Open(os.Args[1], nil); return r },
		reflect.TypeFor[symbolize.Source]():      samples,
		reflect.TypeFor[*symbolize.Reader]():     samples,
		reflect.TypeFor[*symbolize.Symbolizer](): func() any { return symbolize.NewSymbolizer(nil) },
	}
	switch {
	case makers[t] != nil:
		return reflect.ValueOf(makers[t]())
	case t.Kind() == reflect.Pointer:
		return reflect.New(t.Elem()) // of a zero struct
	case t.Kind() == reflect.Slice:
		return reflect.MakeSlice(t, 1, 1) // of a zero element
	}
	return reflect.Zero(t)
}

// unmade returns arguments that should have come from a constructor.
func unmade() []any {
	return []any{
		new(symbolize.Reader), new(symbolize.Window), new(symbolize.Symbolizer),
		&symbolize.Options{Symbolizer: new(symbolize.Symbolizer)},
	}
}

// try calls f in all ways, and goes on into its results to the given depth.
func try(name string, f reflect.Value, depth int) {
	say("tried " + name)
	t := f.Type()
	none, all := -1, t.NumIn()
	for zero := none; zero <= all; zero++ {
		var args []reflect.Value
		var shown []string
		for i := range t.NumIn() {
			if i == zero || zero == all {
				args, shown = append(args, reflect.Zero(t.In(i))), append(shown, "zero")
			} else {
				args, shown = append(args, sound(t.In(i))), append(shown, t.In(i).String())
			}
		}
		call(name+"("+strings.Join(shown, ", ")+")", f, args, depth)
	}
	for i := range t.NumIn() {
		for _, v := range unmade() {
			if reflect.TypeOf(v).AssignableTo(t.In(i)) && t.In(i) != reflect.TypeFor[any]() {
				var args []reflect.Value
				for in := range t.Ins() {
					args = append(args, sound(in))
				}
				args[i] = reflect.ValueOf(v)
				call(fmt.Sprintf("%s with a zero %T", name, v), f, args, depth)
			}
		}
	}
}

func call(name string, f reflect.Value, args []reflect.Value, depth int) {
	defer func() {
		if p := recover(); p != nil {
			say(fmt.Sprintf("%s panics: %v", name, p))
		}
	}()
	var results []reflect.Value
	if f.Type().IsVariadic() {
		results = f.CallSlice(args)
	} else {
		results = f.Call(args)
	}
	failed := func(v reflect.Value) bool { return v.Type() == reflect.TypeFor[error]() && !v.IsNil() }
	if depth == 0 || slices.ContainsFunc(results, failed) {
		return
	}
	for _, v := range results {
		explore(v, depth-1)
	}
}

// explore runs an iterator, or tries the methods of one of the module's types.
func explore(v reflect.Value, depth int) {
	switch t := v.Type(); {
	case v.IsZero():
	case t.Kind() == reflect.Func && t.CanSeq2():
		for range v.Seq2() {
		}
	case t.Kind() == reflect.Interface:
		explore(v.Elem(), depth)
	case strings.Contains(reflect.Indirect(v).Type().PkgPath(), "perfsym"):
		for _, closes := range []bool{false, true} {
			for i := range t.NumMethod() {
				if name := t.Method(i).Name; closes == (name == "Close") {
					try(strings.TrimPrefix(t.String(), "*")+"."+name, v.Method(i), depth)
				}
			}
		}
	}
}
