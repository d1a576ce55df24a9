package main

import (
	"strings"
	"testing"
)

func TestAnnotate(t *testing.T) {
	const dir = "../../symbolize/annotate/testdata"
	for _, test := range []struct {
		args   []string
		status int
		want   string // in the output, or in the error
	}{
		{nil, 0, "\n 66.67%  10005  dec %rdi\n"},
		{[]string{"sum"}, 0, "\n 16.67%  10008  jne 0x10002 <sum+0x2>\n"},
		{[]string{"--time", "0,0.000000004"}, 0, "100.00% of cpu-clock, 2 samples"},
		{[]string{"--json"}, 0, `{"address":"0x10005","bytes":"48ffcf","text":"dec %rdi","samples":4,`},
		{[]string{"product"}, exitError, `no samples fell in a function with "product" in its name`},
		{[]string{"sum", "perf.data"}, exitUsage, "name the recording with -i"},
		{[]string{"--top", "-1"}, exitUsage, "--top"},
	} {
		o := execute(t.Context(), nil, append([]string{"annotate", "-i", dir + "/perf.data", "--symfs", dir}, test.args...)...)
		got := o.stdout
		if test.status != 0 {
			got = o.stderr
		}
		if o.status != test.status || !strings.Contains(got, test.want) {
			t.Errorf("%q: got %+v, want status %d and %q", test.args, o, test.status, test.want)
		}
	}
}
