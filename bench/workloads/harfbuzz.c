// HarfBuzz workload: shape six scripts with fonts from the folder in argv[1], then measure and draw the glyphs.
#include <stdio.h>

#include "hb.h"

enum { REPEATS = 1000, DRAW_EVERY = 25 };

#define LATIN "The office's five waffle irons (AVATAR, Type 1/2) baffled Žofie, Çağrı and Þórður in the fjord. "
#define ARABIC "يقسم المترجم البرنامج إلى أجزاء صغيرة ثم يجمعها في ملف واحد بِسُرْعَةٍ كبيرة. "

static const struct { const char *font, *text; } samples[] = {
    {"Roboto-Regular.ttf", LATIN "Быстрый компилятор делит модуль. Ο μεταγλωττιστής είναι γρήγορος."},
    {"SourceSansPro-Regular.otf", LATIN LATIN},
    {"SourceSerifVariable-Roman.ttf", LATIN LATIN},
    {"Amiri-Regular.ttf", ARABIC},
    {"NotoNastaliqUrdu-Regular.ttf", "یہ پروگرام بہت تیزی سے چلتا ہے"},
    {"NotoSansDevanagari-Regular.ttf", "संकलक प्रोग्राम को छोटे हिस्सों में बाँटता है और क्षण भर में कार्य पूर्ण करता है।"},
    {"Mplus1p-Regular.ttf", "コンパイラはプログラムを小さく分けて、同時に最適化します。"},
};

static unsigned digest;

static void mix(int value) { digest = digest * 1000003u + (unsigned)value; }

static void on_point(hb_draw_funcs_t *funcs, void *data, hb_draw_state_t *state, float x, float y, void *user) {
  mix((int)x);
  mix((int)y);
}

static void on_curve(hb_draw_funcs_t *funcs, void *data, hb_draw_state_t *state, float x1, float y1, float x2,
                     float y2, float x, float y, void *user) {
  on_point(funcs, data, state, x1 + x2 + x, y1 + y2 + y, user);
}

static unsigned shape(hb_font_t *font, hb_buffer_t *buffer, const char *text, hb_draw_funcs_t *pen) {
  hb_buffer_clear_contents(buffer);
  hb_buffer_add_utf8(buffer, text, -1, 0, -1);
  // Left unset, the language would come from the locale.
  hb_buffer_set_language(buffer, hb_language_from_string("und", -1));
  hb_buffer_guess_segment_properties(buffer);
  hb_shape(font, buffer, NULL, 0);
  unsigned count;
  hb_glyph_info_t *glyphs = hb_buffer_get_glyph_infos(buffer, &count);
  hb_glyph_position_t *positions = hb_buffer_get_glyph_positions(buffer, NULL);
  for (unsigned i = 0; i < count; i++) {
    mix(glyphs[i].codepoint + glyphs[i].cluster);
    mix(positions[i].x_advance + 3 * positions[i].x_offset + 7 * positions[i].y_offset);
    hb_glyph_extents_t extents;
    if (pen && hb_font_get_glyph_extents(font, glyphs[i].codepoint, &extents)) {
      mix(extents.width + extents.height);
      hb_font_draw_glyph(font, glyphs[i].codepoint, pen, NULL);
    }
  }
  return count;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  hb_buffer_t *buffer = hb_buffer_create();
  hb_draw_funcs_t *pen = hb_draw_funcs_create();
  hb_draw_funcs_set_move_to_func(pen, on_point, NULL, NULL);
  hb_draw_funcs_set_line_to_func(pen, on_point, NULL, NULL);
  hb_draw_funcs_set_cubic_to_func(pen, on_curve, NULL, NULL);
  for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", argv[1], samples[i].font);
    hb_blob_t *blob = hb_blob_create_from_file_or_fail(path);
    if (!blob) {
      fprintf(stderr, "cannot read %s\n", path);
      return 1;
    }
    hb_font_t *font = hb_font_create(hb_face_create(blob, 0));
    hb_font_set_variation(font, HB_TAG('w', 'g', 'h', 't'), 550);
    unsigned count = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++)
      count = shape(font, buffer, samples[i].text, repeat % DRAW_EVERY ? NULL : pen);
    printf("%s: %u glyphs, %08x\n", samples[i].font, count, digest);
  }
  return 0;
}
