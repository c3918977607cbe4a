import { deflateSync } from 'node:zlib';

const HELVETICA = '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>';

/** The operators that print these lines. */
export function printing(text) {
  const lines = text.split('\n').map((line) => `(${line.replace(/[\\()]/g, '\\$&')}) '`);
  return Buffer.from(`BT /F 10 Tf 12 TL 50 780 Td\n${lines.join('\n')}\nET`, 'latin1');
}

/** A PDF with one page for each text, or for each Buffer of compressed operators. The options go in as they are. */
export function pdfOf(pages, { font = HELVETICA, inPage = '', inCatalog = '', inTrailer = '', objects = [] } = {}) {
  const first = 4 + objects.length;
  const all = [
    `<< /Type /Catalog /Pages 2 0 R ${inCatalog} >>`,
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, at) => `${first + 2 * at} 0 R`).join(' ')}] >>`,
    font,
    ...objects,
    ...pages.flatMap((page, at) => {
      const data = typeof page === 'string' ? deflateSync(printing(page)) : page;
      const parts = `/Resources << /Font << /F 3 0 R >> >> /Contents ${first + 2 * at + 1} 0 R ${inPage}`;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] ${parts} >>`,
        `<< /Length ${data.length} /Filter /FlateDecode >>\nstream\n${data.toString('latin1')}\nendstream`,
      ];
    }),
  ];
  let file = '%PDF-1.4\n';
  const places = all.map((object, at) => {
    const place = `${String(file.length).padStart(10, '0')} 00000 n \n`;
    file += `${at + 1} 0 obj\n${object}\nendobj\n`;
    return place;
  });
  const table = `xref\n0 ${all.length + 1}\n0000000000 65535 f \n${places.join('')}`;
  const trailer = `trailer\n<< /Size ${all.length + 1} /Root 1 0 R ${inTrailer} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + trailer, 'latin1');
}
