/** One JSON value or YAML document, with the lines on which it and each of its `items` begin. */
export type Document = { value: unknown; line: number; itemLines: number[] };
