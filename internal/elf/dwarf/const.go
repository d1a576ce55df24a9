package dwarf

// DW_TAG_ values.
const (
	tagArrayType         = 0x01
	tagEnumerationType   = 0x04
	tagCompileUnit       = 0x11
	tagStructureType     = 0x13
	tagSubroutineType    = 0x15
	tagUnionType         = 0x17
	tagInlinedSubroutine = 0x1d
	tagSubprogram        = 0x2e
	tagCallSite          = 0x48
	tagSkeletonUnit      = 0x4a
	tagGNUCallSite       = 0x4109
)

// DW_UT_ values.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// DW_FORM_ values.
const (
	formAddr          = 0x01
	formBlock2        = 0x03
	formBlock4        = 0x04
	formData2         = 0x05
	formData4         = 0x06
	formData8         = 0x07
	formString        = 0x08
	formBlock         = 0x09
	formBlock1        = 0x0a
	formData1         = 0x0b
	formFlag          = 0x0c
	formSdata         = 0x0d
	formStrp          = 0x0e
	formUdata         = 0x0f
	formRefAddr       = 0x10
	formRef1          = 0x11
	formRef2          = 0x12
	formRef4          = 0x13
	formRef8          = 0x14
	formRefUdata      = 0x15
	formIndirect      = 0x16
	formSecOffset     = 0x17
	formExprloc       = 0x18
	formFlagPresent   = 0x19
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formRefSup4       = 0x1c
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formRefSig8       = 0x20
	formImplicitConst = 0x21
	formLoclistx      = 0x22
	formRnglistx      = 0x23
	formRefSup8       = 0x24
	formStrx1         = 0x25
	formStrx2         = 0x26
	formStrx3         = 0x27
	formStrx4         = 0x28
	formAddrx1        = 0x29
	formAddrx2        = 0x2a
	formAddrx3        = 0x2b
	formAddrx4        = 0x2c
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
	formGNURefAlt     = 0x1f20
	formGNUStrpAlt    = 0x1f21
)

// An attr numbers the attributes that this package uses, densely, so that an
// entry is a small array.
type attr uint8

const (
	attrOther attr = iota
	attrSibling
	attrName
	attrLinkageName
	attrLowPC
	attrHighPC
	attrRanges
	attrOrigin
	attrSpecification
	attrDeclFile
	attrDeclLine
	attrDeclaration
	attrCallFile
	attrCallLine
	attrCallColumn
	attrStmtList
	attrLanguage
	attrCompDir
	attrStrOffsetsBase
	attrAddrBase
	attrRnglistsBase
	attrGNURangesBase
	attrDWOName
	attrDWOID
	numAttrs
)

// attrs maps DW_AT_ values, up to the last GNU extension in use.
var attrs = [...]attr{
	0x01:   attrSibling,
	0x03:   attrName,
	0x10:   attrStmtList,
	0x11:   attrLowPC,
	0x12:   attrHighPC,
	0x13:   attrLanguage,
	0x1b:   attrCompDir,
	0x31:   attrOrigin,
	0x3a:   attrDeclFile,
	0x3b:   attrDeclLine,
	0x3c:   attrDeclaration,
	0x47:   attrSpecification,
	0x55:   attrRanges,
	0x57:   attrCallColumn,
	0x58:   attrCallFile,
	0x59:   attrCallLine,
	0x6e:   attrLinkageName,
	0x72:   attrStrOffsetsBase,
	0x73:   attrAddrBase,
	0x74:   attrRnglistsBase,
	0x76:   attrDWOName,
	0x2007: attrLinkageName, // DW_AT_MIPS_linkage_name
	0x2130: attrDWOName,     // DW_AT_GNU_dwo_name
	0x2131: attrDWOID,
	0x2132: attrGNURangesBase,
	0x2133: attrAddrBase, // DW_AT_GNU_addr_base
}

// isC reports whether a DW_LANG_ value is a version of C.
func isC(lang uint64) bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	return lang == c89 || lang == c || lang == c99 || lang == c11 || lang == c17
}
