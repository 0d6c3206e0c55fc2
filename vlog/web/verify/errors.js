// Every verdict but "verified". Statuses 1 to 3 are the exit statuses of `vlog verify`.

export class VerifyError extends Error {
  constructor(status, message) {
    super(message);
    this.name = "VerifyError";
    this.status = status;
  }
}

export const failed = (message) => new VerifyError(1, message);
export const malformed = (message) => new VerifyError(2, message);
export const untrusted = (message) => new VerifyError(3, message);
export const uncheckable = (message) => new VerifyError(4, message);
