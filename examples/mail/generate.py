"""Write a small, made-up French mailroom: `python generate.py FOLDER`. No name or figure in it is real.

FOLDER/courrier has a subfolder for each type of document; FOLDER/etiquettes.csv gives each one's priority and tags;
FOLDER/arrivee holds new documents with no label, one of them damaged; FOLDER/classes.txt describes the types.
"""

import csv
import random
import sys
import textwrap
from email.message import EmailMessage
from html import escape
from pathlib import Path

import docx

SENTENCES = {
    "Facture": [
        "Veuillez régler la somme de {n} euros avant l'échéance.",
        "Le montant hors taxes s'élève à {n} euros, TVA en sus.",
        "Le paiement se fait par virement sous trente jours.",
        "Notre facture numéro {n} reprend les articles livrés.",
        "Un acompte de {n} euros a été déduit du total.",
    ],
    "Contrat": [
        "Les parties conviennent des clauses suivantes.",
        "Le présent accord est conclu pour une durée de {n} jours.",
        "La résiliation demande un préavis écrit.",
        "Tout litige relève du tribunal compétent.",
        "Fait en deux exemplaires, lu et approuvé.",
    ],
    "Rapport": [
        "Les résultats du trimestre progressent légèrement.",
        "Notre analyse porte sur {n} dossiers.",
        "La synthèse présente trois recommandations.",
        "Le graphique montre l'évolution des indicateurs.",
        "En conclusion, les objectifs sont en partie atteints.",
    ],
}
TAGS = {
    "Urgent": ["Merci de répondre sans délai.", "À traiter avant ce soir.", "Dernier rappel : c'est urgent."],
    "Confidentiel": ["Diffusion restreinte.", "Ne pas transmettre à des tiers.", "Ce pli est confidentiel."],
}
COURTESIES = ["Madame, Monsieur,", "Suite à notre échange,", "Nous restons à votre disposition.", "Cordialement."]
CLASSES = "Facture : montant à payer\nContrat : accord entre des parties\nRapport : analyse de résultats\n"
NOTICE = "Document fictif de la Société Exemple."


def compose(rng, kind):
    """A document's lines and tags. Some of its sentences belong to another type, as in real mail."""
    kinds = [kind if rng.random() < 0.8 else rng.choice(list(SENTENCES)) for _ in range(4)]
    tags = [tag for tag in TAGS if rng.random() < 0.25]
    lines = [rng.choice(SENTENCES[k]).format(n=rng.randrange(10, 900)) for k in kinds]
    lines += [rng.choice(TAGS[tag]) for tag in tags] + rng.sample(COURTESIES, 2)
    rng.shuffle(lines)
    return [NOTICE, *lines], tags


def pdf(lines):
    """A one-page PDF, in a font that every reader has."""
    shown = b" ".join(b"<%s> '" % line.encode("cp1252").hex().encode() for line in textwrap.wrap(" ".join(lines), 80))
    stream = b"BT /F 11 Tf 15 TL 60 780 Td %s ET" % shown
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources <</Font <</F 5 0 R>> >> >>",
        b"<< /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    content, index = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return content + index + b"trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % len(content)


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".pdf":
        path.write_bytes(pdf(lines))
    elif path.suffix == ".docx":
        document = docx.Document()
        for line in lines:
            document.add_paragraph(line)
        document.save(path)
    elif path.suffix == ".eml":
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = "envoi@example.org", "courrier@example.org", lines[0]
        mail.set_content("\n".join(lines[1:]))
        path.write_bytes(mail.as_bytes())
    elif path.suffix == ".html":
        path.write_text("<meta charset=utf-8>" + "".join(f"<p>{escape(line)}</p>" for line in lines), "utf-8")
    else:
        path.write_text("\n".join(lines), "utf-8")


def generate(folder, count=360):
    rng, suffixes, rows = random.Random(0), [".txt", ".md", ".html", ".eml", ".docx", ".pdf"], []
    for number in range(count):
        kind = rng.choice(list(SENTENCES))
        lines, tags = compose(rng, kind)
        path = f"courrier/{kind}/{number:03}{suffixes[number % 6]}"
        write(folder / path, lines)
        pressing = rng.random() < (0.9 if "Urgent" in tags else 0.1 if kind == "Facture" else 0.02)
        rows.append([path, kind, "prioritaire" if pressing else "courant", "|".join(tags)])
    with (folder / "etiquettes.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["fichier", "type", "priorite", "mentions"], *rows])
    (folder / "classes.txt").write_text(CLASSES, "utf-8")
    for number in range(12):
        write(folder / f"arrivee/{number:02}{suffixes[number % 6]}", compose(rng, rng.choice(list(SENTENCES)))[0])
    (folder / "arrivee/abime.pdf").write_bytes(pdf([NOTICE])[:60])


if __name__ == "__main__":
    generate(Path(sys.argv[1] if len(sys.argv) > 1 else "mailroom"))
