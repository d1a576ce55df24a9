package annotate_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/annotate"
)

func TestSourceIsHeldAgainstTheCode(t *testing.T) {
	const text = "int main(void) { for (volatile long i = 0; i < 50000000; i++); }\n"
	for _, compiler := range []string{"gcc", "clang-19"} {
		dir := t.TempDir()
		source := filepath.Join(dir, "p.c")
		write := func(text string, age time.Duration) {
			when := time.Now().Add(-age)
			if err := errors.Join(os.WriteFile(source, []byte(text), 0o666), os.Chtimes(source, when, when)); err != nil {
				t.Fatal(err)
			}
		}
		write(text, 3*time.Hour)
		testenv.Run(t, dir, testenv.Tool(t, compiler), "-gdwarf-5", "p.c", "-o", "p")
		built := time.Now().Add(-2 * time.Hour)
		if err := os.Chtimes(filepath.Join(dir, "p"), built, built); err != nil {
			t.Fatal(err)
		}
		recording := testenv.Record(t, dir, "--all-user", "./p")
		var packed bytes.Buffer
		_, err := symbolize.WriteArchive(t.Context(), &packed, recording, nil)
		if err := errors.Join(err, os.WriteFile(recording+".zip", packed.Bytes(), 0o666)); err != nil {
			t.Fatal(err)
		}
		// Only clang writes checksums.
		for _, test := range []struct {
			text       string
			age        time.Duration
			gcc, clang string // the warning
		}{
			{text, 3 * time.Hour, "", ""},
			{text, time.Hour, "newer than the code", ""},
			{"// later\n" + text, time.Hour, "newer than the code", "fails the checksum"},
		} {
			write(test.text, test.age)
			warning, shown := test.gcc, test.text
			if compiler != "gcc" {
				warning = test.clang
			}
			if strings.Contains(warning, "checksum") {
				shown = ""
			}
			for _, name := range []string{recording, recording + ".zip"} {
				got, warned := sourceOfMain(t, name, source)
				if got != shown || !strings.Contains(warned, warning) || warning == "" && warned != "" {
					t.Errorf("%s, %s: got %q with warning %q, want %q with %q", compiler, name, got, warned, shown, warning)
				}
			}
		}
	}
}

// sourceOfMain returns the text that annotating main gives for a file, and the warnings about it.
func sourceOfMain(t *testing.T, recording, file string) (text, warnings string) {
	t.Helper()
	r, err := symbolize.Open(t.Context(), recording, &symbolize.Options{Warn: func(w symbolize.Warning) {
		if w.Path == file {
			warnings += w.String()
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	funcs, err := annotate.Funcs(r, &annotate.Options{Symbol: "main", Sources: symbolize.Dir("/")})
	if err != nil {
		t.Fatal(err)
	}
	return string(funcs[0].Sources[file]), warnings
}
