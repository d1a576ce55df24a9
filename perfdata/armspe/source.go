package armspe

import "strconv"

// A Source tells where a load found its data. Each model of CPU has its own
// numbers.
type Source uint64

// The three encodings. "hitm" marks a hit on a line that had been modified.
var (
	armSources = []string{
		0: "l1d", 8: "l2", 9: "peer-core", 10: "local-cluster",
		11: "system-cache", 12: "peer-cluster", 13: "remote", 14: "dram",
	}
	ampereSources = []string{
		0: "local-chip", // another cache or a device there
		3: "system-cache", 5: "remote", 7: "dram", 8: "l1d", 9: "l2",
	}
	hisiliconSources = []string{
		0: "peer-core", 1: "peer-core-hitm", 2: "l3", 3: "l3-hitm", 4: "peer-cluster", 5: "peer-cluster-hitm",
		6: "remote", 7: "remote-hitm", 8: "dram", 9: "remote-dram", 13: "device",
		16: "l2", 17: "l2-hitm", 18: "l1d",
	}
)

// sourceNames returns the encoding of a model of core, or nil.
func sourceNames(midr uint64) []string {
	const arm, hisilicon, nvidia, ampere = 0x41 << 12, 0x48 << 12, 0x4e << 12, 0xc0 << 12
	switch implementer, part := midr>>24&0xff, midr>>4&0xfff; implementer<<12 | part {
	case arm | 0xd0c, arm | 0xd49, // Neoverse N1, N2
		arm | 0xd40, arm | 0xd4f, arm | 0xd84, arm | 0xd83, // Neoverse V1, V2, V3, V3AE
		arm | 0xd4b, arm | 0xd4d, arm | 0xd81, arm | 0xd89, arm | 0xd87, // Cortex-A78C, A715, A720, A720AE, A725
		arm | 0xd44, arm | 0xd4c, arm | 0xd4e, arm | 0xd82, arm | 0xd85, // Cortex-X1, X1C, X3, X4, X925
		nvidia | 0x010: // Olympus
		return armSources
	case ampere | 0xac4: // AmpereOne AC04
		return ampereSources
	case hisilicon | 0xd06: // HIP12
		return hisiliconSources
	}
	return nil
}

// Name returns a name such as "l2" or "dram", given the MIDR_EL1 register of
// the CPU that wrote the trace. It knows most of Arm's Neoverse and Cortex cores
// that have SPE, NVIDIA's Olympus, AmpereOne AC04 and HiSilicon's HIP12. For
// other CPUs and values it returns the number in decimal.
func (s Source) Name(midr uint64) string {
	if names := sourceNames(midr); s < Source(len(names)) && names[s] != "" {
		return names[s]
	}
	return strconv.FormatUint(uint64(s), 10)
}
