// Checks the file whenever an input changes. A verdict never outlives the inputs that gave it.

import { VerifyError } from "../verify/errors.js";
import { parseTrust } from "../verify/trust.js";
import { element } from "./elements.js";
import { reportOn } from "./reports.js";

const REFUSALS = {
  1: ["Verification failed", "Do not rely on this file. It was changed, or is incomplete."],
  2: ["Not verified: bad input", "Check that the file, the key and the policy were copied whole and unchanged."],
  3: ["Not verified: not trusted", "Check that the key and the policy are the right ones for this log."],
  4: ["Not verified: unchecked", "This says nothing about the file. Try a newer browser, or vlog verify."],
};

const byId = (id) => document.getElementById(id);
let running = new AbortController();

function display({ status, title, sentence, advice, cautions = [], cards = [] }) {
  const verdict = byId("verdict");
  if (status === undefined) delete verdict.dataset.status;
  else verdict.dataset.status = status;
  verdict.replaceChildren(
    element("h2", title),
    element("p", sentence),
    ...cautions.map((caution) => element("p.caution", caution)),
    ...(advice ? [element("p.note", advice)] : []),
  );
  byId("facts").replaceChildren(...cards);
  byId("progress").hidden = true;
}

function refusal(error) {
  const status = error instanceof VerifyError ? error.status : 4;
  const [title, advice] = REFUSALS[status];
  return { status, title, advice, sentence: `Reason: ${error.message.replace(/\.$/, "")}.` };
}

async function check() {
  running.abort();
  const { signal } = (running = new AbortController());
  const [file] = byId("file").files;
  const [vkey, policy] = [byId("vkey").value, byId("policy").value].map((text) => (text.trim() ? text : ""));
  if (!file) return display({ title: "Nothing checked yet", sentence: "Choose a file, and paste the log's key." });
  if (!vkey && !policy) return display({ title: "A key is needed", sentence: "Paste the log's key, or a policy." });

  display({ title: "Checking…", sentence: file.name });
  const onProgress = (value, max) => {
    signal.throwIfAborted();
    Object.assign(byId("progress"), { max, value, hidden: false });
  };
  const report = await parseTrust({ vkey, policy })
    .then((trust) => reportOn(file, trust, onProgress))
    .catch(refusal);
  if (signal.aborted) return;
  display(report);
  // On a phone the verdict is below the inputs. Someone who is typing is left where they are.
  if (!document.activeElement.matches("textarea") || report.status < 2) {
    byId("verdict").scrollIntoView({ block: "nearest" });
  }
}

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    // Of several files, keep only the one that is checked, so that the verdict cannot be taken for all.
    const first = new DataTransfer();
    first.items.add(event.dataTransfer.files[0]);
    byId("file").files = first.files;
    check();
  });
}
document.addEventListener("input", check);
check();
