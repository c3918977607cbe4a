export function printing(text: string): Buffer;
export function pdfOf(pages: readonly (string | Buffer)[], options?: object): Buffer;
