/** The venue said no, so nothing happened. */
export class RefusedError extends Error {}

/** An order may be live and is not tracked. Trading must stop until somebody has looked. */
export class UnreconciledOrderError extends Error {}
