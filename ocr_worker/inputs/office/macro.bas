' Writes the file in OCR_OFFICE_FILE as a PDF beside it, with its tracked changes accepted and no cell left out or cut off.
' Widths are in hundredths of a millimetre.
Const WIDEST_COLUMN = 9000

Sub Convert
    WritePdf(Environ("OCR_OFFICE_FILE"))
    StarDesktop.terminate()
End Sub

' An error that is not caught would wait for a click.
Sub WritePdf(path)
    On Error GoTo Failed
    ' The document's own macros never run, and its links are not followed.
    opening = Array(Setting("Hidden", True), Setting("MacroExecutionMode", 0), Setting("UpdateDocMode", 0))
    document = StarDesktop.loadComponentFromURL(ConvertToURL(path), "_blank", 0, opening)
    exporter = "draw_pdf_Export"
    If document.supportsService("com.sun.star.text.GenericTextDocument") Then
        exporter = "writer_pdf_Export"
        AcceptChanges(document, path)
        LookForTodayInFields(document, path)
        ShowLinksAndTicks(document.Text)
        For Each texts In Array(document.TextFrames, document.Footnotes, document.Endnotes)
            For Each text In texts
                ShowLinksAndTicks(text)
            Next
        Next
    ElseIf document.supportsService("com.sun.star.sheet.SpreadsheetDocument") Then
        exporter = "calc_pdf_Export"
        ' Only the formulas that had no stored value are left in this copy.
        document.calculateAll()
        For Each sheet In document.Sheets
            PrintAllOf(document, sheet)
            LookForTodayInFormulas(sheet, path)
            WidenColumns(document, sheet, path)
        Next
    ElseIf document.supportsService("com.sun.star.presentation.PresentationDocument") Then
        exporter = "impress_pdf_Export"
    End If
    If Not HasMath() Then Warn(path, "lacks_math")
    comments = Setting("FilterData", Array(Setting("ExportNotes", True)))
    document.storeToURL(ConvertToURL(path & ".pdf"), Array(Setting("FilterName", exporter), comments))
Failed:
    Discard(document)
End Sub

Sub Discard(document)
    On Error GoTo Gone
    document.setModified(False)
    document.close(True)
Gone:
End Sub

Sub AcceptChanges(document, path)
    If Not document.Redlines.hasElements() Then Exit Sub
    document.RedlineProtectionKey = Array()
    dispatcher = CreateUnoService("com.sun.star.frame.DispatchHelper")
    dispatcher.executeDispatch(document.CurrentController.Frame, ".uno:AcceptAllTrackedChanges", "", 0, Array())
    Warn(path, "changes_accepted")
End Sub

' A link with no style would not reach the PDF, and a form's checkbox would be only a drawing there.
Sub ShowLinksAndTicks(text)
    Dim part, name, portion, boxes(), box
    On Error GoTo Unchanged
    For Each part In text
        If part.supportsService("com.sun.star.text.TextTable") Then
            For Each name In part.CellNames
                ShowLinksAndTicks(part.getCellByName(name))
            Next
        Else
            boxes = Array()
            For Each portion In part
                If portion.HyperLinkURL <> "" Then portion.UnvisitedCharStyleName = "Internet link"
                If portion.TextPortionType = "TextFieldStartEnd" Then
                    If InStr(portion.Bookmark.FieldType, "FORMCHECKBOX") > 0 Then
                        ReDim Preserve boxes(UBound(boxes) + 1)
                        boxes(UBound(boxes)) = portion
                    End If
                End If
            Next
            For Each box In boxes
                WriteTick(box)
            Next
        End If
    Next
Unchanged:
End Sub

Sub WriteTick(portion)
    Dim state, isTicked, place
    state = portion.Bookmark.Parameters
    isTicked = False
    If state.hasByName("Checkbox_Checked") Then isTicked = state.getByName("Checkbox_Checked")
    place = portion.Text.createTextCursorByRange(portion.Bookmark.Anchor)
    place.String = Chr(IIf(isTicked, 9745, 9744))
End Sub

Function HasMath()
    On Error GoTo Absent
    HasMath = False
    HasMath = Not IsNull(CreateUnoService("com.sun.star.formula.FormulaProperties"))
Absent:
End Function

Sub LookForTodayInFields(document, path)
    For Each textField In document.TextFields
        If textField.supportsService("com.sun.star.text.textfield.DateTime") Then
            If Not textField.IsFixed Then Warn(path, "date_is_today")
        End If
    Next
End Sub

Sub LookForTodayInFormulas(sheet, path)
    If Not sheet.IsVisible Then Exit Sub
    For Each cell In sheet.queryContentCells(com.sun.star.sheet.CellFlags.FORMULA).Cells
        If InStr(cell.Formula, "TODAY(") > 0 Or InStr(cell.Formula, "NOW(") > 0 Then
            Warn(path, "date_is_today")
            Exit Sub
        End If
    Next
End Sub

' A print area is often older than the last rows.
Sub PrintAllOf(document, sheet)
    If UBound(sheet.PrintAreas) >= 0 Then
        ' More rows on the same number of pages would be too small to read.
        page = document.StyleFamilies.getByName("PageStyles").getByName(sheet.PageStyle)
        If page.ScaleToPages > 0 Or page.ScaleToPagesY > 0 Then
            page.ScaleToPagesX = IIf(page.ScaleToPagesX > 0, page.ScaleToPagesX, 1)
            page.ScaleToPagesY = 0
        End If
    End If
    ' With a print area anywhere, a sheet that has none is not printed.
    sheet.PrintAreas = Array()
End Sub

Sub WidenColumns(document, sheet, path)
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(False)
    lastRow = used.RangeAddress.EndRow
    before = 0
    after = 0
    For index = 0 To used.RangeAddress.EndColumn
        column = sheet.Columns.getByIndex(index)
        If column.IsVisible Then
            own = column.Width
            column.OptimalWidth = True
            If column.Width > WIDEST_COLUMN And column.Width > own Then
                column.Width = IIf(own > WIDEST_COLUMN, own, WIDEST_COLUMN)
                cells = sheet.getCellRangeByPosition(index, 0, index, lastRow)
                cells.IsTextWrapped = True
                For Each rows In cells.queryVisibleCells()
                    rows.Rows.OptimalHeight = True
                Next
                ' A protected sheet lets only its widths change.
                If Not cells.IsTextWrapped Then Warn(path, "cells_cut_off")
            ElseIf column.Width < own Then
                column.Width = own
            End If
            before = before + own
            after = after + column.Width
        End If
    Next
    ' Rows that fitted across a page stay whole, if the print need not shrink to less than half.
    page = document.StyleFamilies.getByName("PageStyles").getByName(sheet.PageStyle)
    room = page.Width - page.LeftMargin - page.RightMargin
    If before <= room And after > room And after < 2 * room And page.ScaleToPages = 0 And page.ScaleToPagesX = 0 Then
        page.ScaleToPagesX = 1
        page.ScaleToPagesY = 0
    End If
End Sub

' By leaving an empty file with that ending.
Sub Warn(path, code)
    Open path & "." & code For Output As #1
    Close #1
End Sub

Function Setting(name, value)
    Dim made As New com.sun.star.beans.PropertyValue
    made.Name = name
    made.Value = value
    Setting = made
End Function
