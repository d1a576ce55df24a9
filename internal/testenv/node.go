package testenv

// NodeLoader is the argument of "node -e" that runs the script named by the next
// argument. A script that Node.js 20 loads by itself has a name whose memory is
// freed before the jitdump is written, so its line tables are often junk.
const NodeLoader = `const name = process.argv[1];
require("vm").runInThisContext(require("fs").readFileSync(name, "utf8"), Buffer.from(name).toString())`
