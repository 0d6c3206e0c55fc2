// A second implementation of vlog's formats, written from specs/ alone.
//
// `vlog verify-page` joins these modules into one script. So each imports on one line, without renaming,
// and no two of them declare the same name.

export { VerifyError } from "./errors.js";
export { fromBase64, toBase64, toHex } from "./bytes.js";
export { parseTrust } from "./trust.js";
export { parseCheckpoint, verifyCheckpoint, verifyConsistency } from "./checkpoint.js";
export { verifyProof } from "./proof.js";
export { verifyBundle } from "./bundle.js";
