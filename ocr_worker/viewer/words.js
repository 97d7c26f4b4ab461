// How a search compares text. Case, accents, spaces and punctuation do not count, but all that makes a number does.
const TOKEN = /(?<![\p{L}\p{N}])[-−](?=\p{Nd})|\p{Nd}+(?:[.,]\p{Nd}+)*|[\p{L}\p{M}\p{No}\p{Nl}]+|[%\p{Sc}]/gu;
const DIGIT = /\p{Nd}/u;

function folded(text) {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  return text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace("−", "-").replace(/ß/g, "ss").replace(/ς/g, "σ");
}

// Some pieces of text as one string to search. `sources` gets the piece, start and end of each of its characters.
function searchable(pieces, sources = null) {
  const parts = [];
  let endsInDigit = false;
  pieces.forEach((piece, number) => {
    for (const { 0: token, index } of piece.matchAll(TOKEN)) {
      // Two numbers stay apart.
      if (endsInDigit && DIGIT.test(token[0])) {
        parts.push(" ");
        sources?.push([number, index, index]);
      }
      endsInDigit = DIGIT.test(token.at(-1));
      parts.push(folded(token));
      let offset = index;
      for (const character of sources ? token : "") {
        for (let count = folded(character).length; count; count--) sources.push([number, offset, offset + character.length]);
        offset += character.length;
      }
    }
  });
  return parts.join("");
}

// A match neither begins nor ends among the digits of a longer number: "5" is not in "1.5", "50" or "5,100". It is in "5.00".
function startsOf(wanted, text) {
  const starts = [];
  for (let start = wanted ? text.indexOf(wanted) : -1; start >= 0; start = text.indexOf(wanted, start + 1)) {
    const cutsStart = DIGIT.test(wanted[0]) && /[\p{Nd}.,]/u.test(text[start - 1] ?? "");
    const cutsEnd = DIGIT.test(wanted.at(-1)) && /^(?![.,]00?(?![\p{Nd}.,]))[\p{Nd}.,]/u.test(text.substr(start + wanted.length, 4));
    if (!cutsStart && !cutsEnd && start >= (starts.at(-1) ?? -wanted.length) + wanted.length) starts.push(start);
  }
  return starts;
}
