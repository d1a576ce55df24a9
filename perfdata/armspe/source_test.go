package armspe

import "testing"

// The models are those that perf 7.3 knows, and Neoverse V3AE.
func TestSourceNameDependsOnTheCPU(t *testing.T) {
	for _, tt := range []struct {
		midrs []uint64
		want  map[Source]string
	}{
		{
			[]uint64{
				0x413fd0c1, 0x410fd490, 0x411fd401, 0x410fd4f0, 0x410fd840, 0x410fd830, 0x410fd4b0, 0x410fd4d0, 0x410fd810,
				0x410fd890, 0x410fd870, 0x410fd440, 0x410fd4c0, 0x410fd4e0, 0x410fd820, 0x410fd850, 0x4e0f0100,
			},
			map[Source]string{0: "l1d", 3: "3", 8: "l2", 14: "dram", 99: "99", 1 << 63: "9223372036854775808"},
		},
		{[]uint64{0xc00fac40}, map[Source]string{0: "local-chip", 3: "system-cache", 7: "dram", 8: "l1d", 9: "l2", 14: "14"}},
		{[]uint64{0x480fd060}, map[Source]string{0: "peer-core", 3: "l3-hitm", 8: "dram", 9: "remote-dram", 14: "14", 18: "l1d"}},
		// The first AmpereOne, TaiShan V110, another maker's part 0xd0c, and no register.
		{[]uint64{0xc00fac30, 0x480fd010, 0x480fd0c0, 0}, map[Source]string{0: "0", 8: "8", 14: "14"}},
	} {
		for _, midr := range tt.midrs {
			for source, want := range tt.want {
				if got := source.Name(midr); got != want {
					t.Errorf("source %d on %#x is %q, want %q", source, midr, got, want)
				}
			}
		}
	}
}
